package api

// Credential is the pool's read-only credential. It is sent as it is, in the
// header "Authorization: Bearer TOKEN", and lasts until it is revoked.
type Credential struct {
	Token string `json:"token"`
}
