package spell

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
)

// Decimal makes a flag that holds a whole number read it in base 10, and leaves any other
// flag as it is. By itself pflag takes 010 for 8 and refuses 09.
func Decimal(f *pflag.Flag) {
	switch strings.TrimRight(f.Value.Type(), "0123456789") {
	case "int", "uint":
		f.Value = wholeFlag{f.Value}
	}
}

type wholeFlag struct{ pflag.Value }

func (w wholeFlag) Set(text string) error {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return errors.New("write a whole number, such as 3")
	}
	return w.Value.Set(strconv.FormatInt(n, 10))
}
