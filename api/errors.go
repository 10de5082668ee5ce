package api

// ErrorCode classifies an ErrorEntry.
type ErrorCode int

// Error codes.
const (
	// ErrorGeneric is a failure that Message describes.
	ErrorGeneric ErrorCode = 1
	// ErrorStepFailed is a failure on one peer. GlusterD2's client shows only
	// the fields "peer-id", "step" and "error" of such an entry.
	ErrorStepFailed ErrorCode = 2
)

// MessageVolumeAlreadyStopped is the whole message for stopping a volume that
// does not run. gluster-csi-driver compares it byte for byte.
const MessageVolumeAlreadyStopped = "volume already stopped"

// ErrorResponse is the body of every failure. GlusterD2's client joins the
// messages with no separator, so a generic failure has exactly one entry.
type ErrorResponse struct {
	Errors []ErrorEntry `json:"errors"`
}

// ErrorEntry is one cause of a failure.
type ErrorEntry struct {
	Code    ErrorCode         `json:"code"`
	Message string            `json:"message"`
	Fields  map[string]string `json:"fields,omitempty"`
}
