package identity

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/internal/token"
)

// SecretName is the secret's file in the state directory.
const SecretName = "auth"

// Secret returns the secret in a state directory, and makes one if there is
// none. It is every byte of the file, which is what GlusterD2's client signs with.
func Secret(stateDir string) ([]byte, error) {
	secret, err := ReadSecret(stateDir)
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	random := make([]byte, 32)
	_, _ = rand.Read(random) // It never fails.
	secret = hex.AppendEncode(nil, random)
	if err := WriteSecret(stateDir, secret); err != nil {
		return nil, fmt.Errorf("the secret file: %w", err)
	}
	return secret, nil
}

// ReadSecret is Secret, but fails with fs.ErrNotExist if there is none.
func ReadSecret(stateDir string) ([]byte, error) {
	path := filepath.Join(stateDir, SecretName)
	secret, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the secret file: %w", err)
	}
	if len(token.CleanSecret(secret)) == 0 {
		return nil, fmt.Errorf("the secret file %s is empty; copy it from another peer, or delete it to get a new secret", path)
	}
	return secret, nil
}

// WriteSecret replaces the secret in a state directory. One that is right
// already is left alone, since a container may have it as a read-only mount.
func WriteSecret(stateDir string, secret []byte) error {
	if old, err := ReadSecret(stateDir); err == nil && bytes.Equal(token.CleanSecret(old), token.CleanSecret(secret)) {
		return nil
	}
	return durable.WriteFile(filepath.Join(stateDir, SecretName), secret, 0o640)
}
