package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/spf13/viper"

	"github.com/bricklayer-storage/bricklayer/internal/address"
	"github.com/bricklayer-storage/bricklayer/internal/size"
	"github.com/bricklayer-storage/bricklayer/internal/spell"
	"github.com/bricklayer-storage/bricklayer/membership"
)

// reader parses settings and keeps the first error. viper's own getters turn a
// value that they cannot read into zero.
type reader struct {
	*viper.Viper
	err error
}

func (r *reader) fail(key string, err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("setting %s: %w", key, err)
	}
}

func parse[T any](r *reader, key string, from func(string) (T, error)) T {
	value, err := from(strings.TrimSpace(r.GetString(key)))
	r.fail(key, err)
	return value
}

func (r *reader) dir(key string) string {
	return parse(r, key, func(text string) (string, error) {
		if text == "" {
			return "", errors.New("it is empty; give a directory")
		}
		return filepath.Abs(text)
	})
}

func (r *reader) address(key string, port uint16) address.Address {
	return parse(r, key, func(text string) (address.Address, error) { return address.Parse(text, port) })
}

func (r *reader) duration(key string, least time.Duration) time.Duration {
	return parse(r, key, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d < least {
			return 0, fmt.Errorf("%q is not a duration of at least %s; write it like 30s or 5m", text, least)
		}
		return d, nil
	})
}

func (r *reader) tls(certKey, keyKey string) *tls.Config {
	certFile, keyFile := r.GetString(certKey), r.GetString(keyKey)
	if certFile == "" && keyFile == "" {
		return nil
	}
	cert, err := tls.LoadX509KeyPair(certFile, keyFile)
	r.fail(certKey+" with "+keyKey, err)
	return &tls.Config{Certificates: []tls.Certificate{cert}, MinVersion: tls.VersionTLS12}
}

func (r *reader) external() *membership.External {
	external := &membership.External{TLS: r.tls("etcd-client-cert-file", "etcd-client-key-file")}
	for _, list := range r.GetStringSlice("etcdendpoints") {
		external.Endpoints = append(external.Endpoints, strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	if len(external.Endpoints) == 0 {
		r.fail("etcdendpoints", errors.New("it is empty; give the URLs of the external etcd"))
	}
	if path := r.GetString("etcd-client-ca-file"); path != "" {
		if external.TLS == nil {
			external.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
		}
		external.TLS.RootCAs = x509.NewCertPool()
		pem, err := os.ReadFile(path)
		if err == nil && !external.TLS.RootCAs.AppendCertsFromPEM(pem) {
			err = fmt.Errorf("%s holds no certificate in PEM", path)
		}
		r.fail("etcd-client-ca-file", err)
	}
	for _, endpoint := range external.Endpoints {
		if external.TLS != nil && strings.HasPrefix(endpoint, "http://") {
			r.fail("etcdendpoints", fmt.Errorf("%s would not use the certificates that are set; write https://", endpoint))
		}
	}
	return external
}

func parseBool(text string) (bool, error) {
	if value, ok := spell.Bool(text); ok {
		return value, nil
	}
	return false, fmt.Errorf("%q is neither true nor false; write on or off", text)
}

func parseLevel(text string) (logrus.Level, error) {
	level, err := logrus.ParseLevel(text)
	if err != nil {
		return 0, fmt.Errorf("%q is no level; write debug, info, warning or error", text)
	}
	return level, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a whole number of at least 1", text)
	}
	return n, nil
}

func parseQuota(text string) (int64, error) {
	const least = 1 << 20
	bytes, err := size.Parse(text)
	if err == nil && (bytes < least || bytes > math.MaxInt64) {
		err = fmt.Errorf("%q is out of range; give at least %s", text, size.Format(least))
	}
	return int64(bytes), err
}
