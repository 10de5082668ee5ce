package connect

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASecretThatMayNotBeReadCallsForRoot(t *testing.T) {
	assert.Contains(t, secretAdvice(secret{missing: fs.ErrPermission}), "Run as root")
}
