package option

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOptionsAreReadInEveryFormInWhichTheyArePasted(t *testing.T) {
	want := map[string]string{"nfs.disable": "on", "auth.allow": "::1,192.0.2.*"}
	const info = " \r\nVolume Name: old\r\nBrick1: a:/b\r\nOptions Reconfigured:\r\nnfs.disable: on\r\nauth.allow: ::1,192.0.2.*\r\n"
	for _, args := range [][]string{
		{"nfs.disable", "on", "auth.allow", "::1,192.0.2.*"},
		{"nfs.disable:", "on", "auth.allow:", "::1,192.0.2.*"},
		{"nfs.disable: on", "auth.allow: ::1,192.0.2.*"},
		{"nfs.disable=on", "auth.allow", "=", "::1,192.0.2.*"},
		{"nfs.disable", "on", "(DEFAULT)", "auth.allow ::1,192.0.2.*", "nfs.disable\u00a0on"},
		{"\ufeff# mine\nnfs.disable=on\n\nauth.allow = ::1,192.0.2.*\n"},
		{"Option   Value\n------   -----\nnfs.disable   on\nauth.allow\t::1,192.0.2.*   \n"},
		{"# mine\rnfs.disable=on # was off\rauth.allow=::1,192.0.2.*\t#ours\r"},
		{info},
		{"-"},
	} {
		got, err := optionArguments(args, strings.NewReader(info))
		require.NoError(t, err, args)
		assert.Equal(t, want, got, args)
	}
	wide := []byte{0xff, 0xfe}
	for _, c := range []byte(info) {
		wide = append(wide, c, 0)
	}
	got, err := optionArguments([]string{"-"}, bytes.NewReader(wide))
	require.NoError(t, err)
	assert.Equal(t, want, got, "UTF-16, as PowerShell saves it")

	got, err = ParseList([]string{"nfs.disable=on", "auth.allow:::1,192.0.2.*"})
	require.NoError(t, err)
	assert.Equal(t, want, got)

	for text, reason := range map[string]string{
		info + info: "several volumes", "a: on\na: off": "twice", "a: on\nb:": `"b" has no value`, "": "no options",
	} {
		_, err := optionArguments([]string{"-"}, strings.NewReader(text))
		assert.ErrorContains(t, err, reason)
	}
}
