package state

// Webhook is a URL to which the pool's events are posted. Token and Secret
// appear in no reply and no log.
type Webhook struct {
	URL    string `json:"url"`
	Token  string `json:"token,omitempty"`
	Secret string `json:"secret,omitempty"`
}
