package cliflag

import (
	"errors"

	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// Size is a flag that holds bytes. It refuses zero, which the API would read
// as no size at all.
type Size uint64

// Set reads a size such as 10G.
func (s *Size) Set(text string) error {
	bytes, err := size.Parse(text)
	if err != nil {
		return err
	}
	if bytes == 0 {
		return errors.New("the size must be above zero")
	}
	*s = Size(bytes)
	return nil
}

func (s *Size) String() string {
	if *s == 0 {
		return ""
	}
	return size.Format(uint64(*s))
}

// Type names the value in the help.
func (*Size) Type() string { return "SIZE" }
