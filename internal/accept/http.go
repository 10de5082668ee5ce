package accept

import (
	"context"
	"net"
	"net/http"
)

type connKey struct{}

// Remember is the ConnContext of an HTTP server whose handlers call ConnOf.
func Remember(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// ConnOf returns the connection that carried a request, or nil.
func ConnOf(r *http.Request) net.Conn {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	return conn
}
