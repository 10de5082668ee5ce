package rpc

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDecodedCallsSurviveBeingWrittenBack(f *testing.F) {
	for _, seed := range [][]byte{
		getspec("/data").encode(), portmap(procSignIn).encode(), encodeReply(1, statusSuccess, encoder{}.string("text")),
		append(encoder{}.string("abcd"), pingCall().encode()...), {0xff, 0xff, 0xff, 0xff},
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		const limit = 256
		record, err := readRecord(bytes.NewReader(stream), limit)
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(record), min(limit, len(stream)))
		if results, err := decodeReply(record, 1); err == nil {
			require.Less(t, len(results.string()), len(record))
		}
		in, err := decodeCall(record)
		if err != nil {
			return
		}
		record, err = readRecord(bytes.NewReader(in.encode()), limit)
		require.NoError(t, err)
		again, err := decodeCall(record)
		require.NoError(t, err)
		require.Equal(t, in, again)
	})
}
