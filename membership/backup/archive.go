// Package backup makes and reads backups of the pool's store, and keeps a
// directory of them.
//
// A backup is a zip file of manifest.json and store.db. It holds the pool's
// secret and its certificate authority, and must be guarded as they are.
package backup

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

const (
	manifestName = "manifest.json"
	databaseName = "store.db"
)

// Manifest holds what a fresh machine needs besides the database.
type Manifest struct {
	Format     int       `json:"format"`
	PoolID     uuid.UUID `json:"pool-id"`
	Generation uint64    `json:"generation"`
	// Revision is one that the database has certainly reached.
	Revision  int64              `json:"revision"`
	Created   time.Time          `json:"created"`
	MadeBy    uuid.UUID          `json:"made-by"`
	Secret    []byte             `json:"secret"`
	Authority identity.Authority `json:"authority"`
	Peers     []state.Peer       `json:"peers"`
}

// write makes an archive of a database as etcd streams it: followed by its
// SHA-256.
func write(w io.Writer, manifest Manifest, database io.Reader) error {
	archive := zip.NewWriter(w)
	entry, err := archive.Create(manifestName)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(entry).Encode(manifest); err != nil {
		return err
	}
	if entry, err = archive.Create(databaseName); err != nil {
		return err
	}
	if _, err := io.Copy(entry, database); err != nil {
		return err
	}
	return archive.Close()
}

// ReadManifest returns a backup's manifest, without checking its database.
func ReadManifest(path string) (Manifest, error) { return Read(path, nil) }

// Read returns a backup's manifest. Unless database is nil, it also copies the
// database there and fails if that does not match its hash.
func Read(path string, database io.Writer) (Manifest, error) {
	var manifest Manifest
	archive, err := zip.OpenReader(path)
	if err == nil {
		defer func() { _ = archive.Close() }()
		err = readManifest(archive, &manifest)
	}
	if manifest.Format > state.Format {
		return manifest, fmt.Errorf("the backup %s is in format %d, and this version reads up to %d; use a newer glusterd2",
			path, manifest.Format, state.Format)
	}
	if err == nil && database != nil {
		err = copyDatabase(archive, database)
	}
	if err != nil {
		return manifest, fmt.Errorf("%s is not a whole backup: %w", path, err)
	}
	return manifest, nil
}

// Extract writes a backup's database to a private file.
func Extract(path, database string) error {
	file, err := os.OpenFile(database, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = Read(path, file)
	return errors.Join(err, file.Close())
}

func readManifest(archive *zip.ReadCloser, manifest *Manifest) error {
	entry, err := archive.Open(manifestName)
	if err != nil {
		return err
	}
	raw, err := io.ReadAll(entry)
	if err := errors.Join(err, entry.Close()); err != nil {
		return err
	}
	if err := json.Unmarshal(raw, manifest); err != nil {
		return err
	}
	if manifest.Format == 0 || manifest.PoolID == uuid.Nil || manifest.Generation == 0 || len(manifest.Secret) == 0 {
		return errors.New("its manifest lacks a field")
	}
	return nil
}

func copyDatabase(archive *zip.ReadCloser, w io.Writer) error {
	entry, err := archive.Open(databaseName)
	if err != nil {
		return err
	}
	defer func() { _ = entry.Close() }()
	info, err := entry.Stat()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(io.MultiWriter(w, hash), entry, info.Size()-sha256.Size); err != nil {
		return err
	}
	stored, err := io.ReadAll(io.TeeReader(entry, w))
	if err == nil && !bytes.Equal(stored, hash.Sum(nil)) {
		return errors.New("the database does not match its hash")
	}
	return err
}
