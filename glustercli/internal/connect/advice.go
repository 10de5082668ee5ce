package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/bricklayer-storage/bricklayer/api/client"
)

// Advice returns what to do about the error of a call, or "" if err says it all.
func (c *Connector) Advice(err error) string {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return refusalAdvice(e, c.secret)
	}
	if _, ok := errors.AsType[*client.UnreachableError](err); ok {
		return cmp.Or(tlsAdvice(err), "Is glusterd2 running there? Start it with 'systemctl start glusterd2', "+
			"or name another peer with --endpoints or $"+EnvEndpoints+".")
	}
	switch {
	case errors.Is(err, client.ErrOutcomeUnknown):
		return "Look at the pool's state, or run the command again: repeating it is safe."
	case errors.Is(err, context.DeadlineExceeded):
		return "Wait longer with --timeout, or ask another peer with --endpoints."
	}
	return ""
}

// tlsAdvice returns "" unless err shows that the TLS settings do not fit the daemon.
func tlsAdvice(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "Pass the certificate that signed the daemon's with --cacert, and use a host name that the daemon's lists."
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "That daemon does not use TLS: write its endpoint with http://."
	}
	return ""
}

func refusalAdvice(e *client.Error, s secret) string {
	switch {
	case e.Status == http.StatusUnauthorized:
		return secretAdvice(s)
	case strings.Contains(e.Message, "glustercli "):
		return ""
	case e.Status == http.StatusServiceUnavailable:
		return "'glustercli status' shows what is down, and what to do about it."
	case e.Status == http.StatusNotFound && e.Message == "volume not found":
		return "'glustercli volume list' shows the volumes."
	case e.Status >= http.StatusInternalServerError && e.RequestID != "":
		return fmt.Sprintf("The log of the daemon at %s has more, under the request id %s.", e.Endpoint, e.RequestID)
	}
	return ""
}

func secretAdvice(s secret) string {
	const fix = "--secret-file with the file 'auth' of the daemon's state directory."
	switch {
	case errors.Is(s.missing, fs.ErrPermission):
		return fmt.Sprintf("No secret was sent: %v. Run as root, or pass a readable copy with --secret-file.", s.missing)
	case s.missing != nil:
		return fmt.Sprintf("No secret was sent: %v. Pass %s", s.missing, fix)
	}
	return fmt.Sprintf("The secret came from %s. If it is the wrong one, pass %s", s.source, fix)
}

// Temporary reports whether a failed read could succeed if it is repeated.
func Temporary(err error) bool {
	if status := client.StatusOf(err); status != 0 {
		return status >= http.StatusInternalServerError && status != http.StatusNotImplemented
	}
	return !errors.Is(err, client.ErrInvalidName) && tlsAdvice(err) == ""
}
