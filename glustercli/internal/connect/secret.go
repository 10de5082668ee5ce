package connect

import (
	"fmt"
	"os"
)

// secret is the key that signs requests, and what to say if a daemon refuses it.
type secret struct {
	key    []byte
	source string
	// missing is why there is no key.
	missing error
}

// findSecret fails only for a secret that the user named. The default file may
// be absent or unreadable, because a daemon can run without authentication.
func (c *Connector) findSecret() (secret, error) {
	if c.flags.secret != "" {
		return secret{key: []byte(c.flags.secret), source: "--secret"}, nil
	}
	if c.flags.secretFile != "" {
		s := readSecret(c.flags.secretFile)
		if s.missing != nil {
			return s, fmt.Errorf("--secret-file: %w", s.missing)
		}
		return s, nil
	}
	if key := c.Getenv(EnvSecret); key != "" {
		return secret{key: []byte(key), source: "$" + EnvSecret}, nil
	}
	return readSecret(c.DefaultSecretFile), nil
}

func readSecret(path string) secret {
	key, err := os.ReadFile(path)
	if err == nil && len(key) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return secret{key: key, source: path, missing: err}
}
