package client

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

const defaultPort = "24007"

// parseEndpoint returns a URL of only a scheme, a host and a port.
func parseEndpoint(text, defaultScheme string) (url.URL, error) {
	bad := func(why string) (url.URL, error) {
		return url.URL{}, fmt.Errorf("endpoint %q %s: write HOST, HOST:PORT or http://HOST:PORT", text, why)
	}
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), "://")
	if !found {
		scheme, rest = defaultScheme, scheme
	}
	scheme = strings.ToLower(scheme)
	if scheme != "http" && scheme != "https" {
		return bad("is neither http nor https")
	}
	rest = strings.TrimRight(rest, "/")
	if addr, err := netip.ParseAddr(rest); err == nil {
		return url.URL{Scheme: scheme, Host: net.JoinHostPort(addr.String(), defaultPort)}, nil
	}
	if strings.ContainsAny(rest, "/?#@") {
		return bad("has more than a host and a port")
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || u.Hostname() == "" {
		return bad("has no valid host and port")
	}
	port := u.Port()
	if port == "" {
		port = defaultPort
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return bad("has a port outside 1 to 65535")
	}
	return url.URL{Scheme: scheme, Host: net.JoinHostPort(u.Hostname(), port)}, nil
}
