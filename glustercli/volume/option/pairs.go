package option

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/spell"
)

// optionPairs holds options as they were typed or pasted.
type optionPairs map[string]string

func (o optionPairs) add(key, value string) error {
	if earlier, twice := o[key]; twice && earlier != value {
		return fmt.Errorf("option %q is given twice", key)
	}
	o[key] = value
	return nil
}

// cutPair splits "KEY: VALUE", "KEY=VALUE" or "KEY VALUE". No key holds a separator.
func cutPair(text string) (key, value string) {
	text = strings.TrimSpace(text)
	at := strings.IndexAny(text, ":= \t\u00a0")
	if at < 0 {
		return text, ""
	}
	key, value = text[:at], strings.TrimSpace(text[at:])
	// After a space, a colon begins a value such as "::1".
	if text[at] == ':' || strings.HasPrefix(value, "=") || strings.HasPrefix(value, ": ") {
		value = value[1:]
	}
	return key, strings.TrimSpace(value)
}

// addLines reads a pair from each line: of stock's "volume info" or "volume get",
// or of one of its group files.
func (o optionPairs) addLines(text string) error {
	parts := strings.Split(string(spell.UTF8([]byte(text))), "Options Reconfigured:")
	if len(parts) > 2 {
		return errors.New("the text has the options of several volumes: give those of one")
	}
	for line := range strings.FieldsFuncSeq(parts[len(parts)-1], func(r rune) bool { return r == '\n' || r == '\r' }) {
		// A comment may follow a pair, since no value may hold a #.
		line, _, _ = strings.Cut(strings.ReplaceAll(" "+line, "\t", " "), " #")
		key, value := cutPair(line)
		switch {
		case strings.Trim(key, "-") == "", key == "Option" && value == "Value":
		case value == "":
			return fmt.Errorf("option %q has no value: give one KEY: VALUE a line", key)
		default:
			if err := o.add(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// optionArguments reads options from arguments, and for "-" from standard input.
func optionArguments(args []string, stdin io.Reader) (map[string]string, error) {
	pairs := optionPairs{}
	// Stock's "volume get" puts this word after a value.
	args = slices.DeleteFunc(slices.Clone(args), func(word string) bool { return word == "(DEFAULT)" })
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		var err error
		switch key, value := cutPair(word); {
		case word == "-":
			var text []byte
			text, err = io.ReadAll(stdin)
			if err == nil {
				err = pairs.addLines(string(text))
			}
		case strings.ContainsAny(strings.TrimSuffix(word, "\r"), "\r\n"):
			err = pairs.addLines(word)
		case value != "":
			err = pairs.add(key, value)
		case len(args) == 0:
			err = fmt.Errorf("option %q has no value: give KEY VALUE pairs", key)
		case args[0] == "=" && len(args) > 1:
			err, args = pairs.add(key, args[1]), args[2:]
		default:
			err, args = pairs.add(key, args[0]), args[1:]
		}
		if err != nil {
			return nil, err
		}
	}
	if len(pairs) == 0 {
		return nil, errors.New("the text has no options: give one KEY: VALUE a line")
	}
	return pairs, nil
}

// ParseList reads the items of --options.
func ParseList(list []string) (map[string]string, error) {
	pairs := optionPairs{}
	for _, item := range list {
		key, value := cutPair(item)
		if key == "" || value == "" {
			return nil, fmt.Errorf(`--options: %q is not KEY:VALUE; quote a pair whose value has commas, as in '"KEY:a,b"'`, item)
		}
		if err := pairs.add(key, value); err != nil {
			return nil, fmt.Errorf("--options: %w", err)
		}
	}
	return pairs, nil
}
