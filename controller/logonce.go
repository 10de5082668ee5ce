package controller

// LogOnce keeps a failure that repeats from filling the log. Its zero value is ready.
// It is not safe for concurrent use.
type LogOnce struct {
	last string
}

// IsNew notes an outcome, and reports whether it is a failure other than the one before.
func (o *LogOnce) IsNew(err error) bool {
	if err == nil {
		o.last = ""
		return false
	}
	isNew := err.Error() != o.last
	o.last = err.Error()
	return isNew
}
