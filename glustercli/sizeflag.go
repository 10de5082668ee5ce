package glustercli

import (
	"errors"

	"github.com/bricklayer-storage/bricklayer/internal/size"
)

// sizeFlag is a flag that holds bytes. It refuses zero, which the API would read
// as no size at all.
type sizeFlag uint64

func (s *sizeFlag) Set(text string) error {
	bytes, err := size.Parse(text)
	if err != nil {
		return err
	}
	if bytes == 0 {
		return errors.New("the size must be above zero")
	}
	*s = sizeFlag(bytes)
	return nil
}

func (s *sizeFlag) String() string {
	if *s == 0 {
		return ""
	}
	return size.Format(uint64(*s))
}

func (*sizeFlag) Type() string { return "SIZE" }
