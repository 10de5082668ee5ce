package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

type params = map[string]any

const networkChanged = "net::ERR_NETWORK_CHANGED"

// pipe carries the DevTools protocol: JSON messages, each ended by a zero byte.
type pipe struct {
	in, out *os.File
	reader  *bufio.Reader
	// session is the tab that calls go to. While it is empty they go to the browser.
	session string
	lastID  int
	// broken is set once the browser has gone or has stopped answering.
	broken bool
	// complaints are the exceptions and breaches of policy heard of so far.
	complaints []string
	// interrupted is set when Chromium drops a request because the machine's
	// network interfaces have changed, as they do with each container.
	interrupted bool
}

// message is an answer if it has an ID, and otherwise an event.
type message struct {
	ID     int
	Result json.RawMessage
	Error  *struct{ Message string }
	Method string
	Params json.RawMessage
}

func newPipe(in, out *os.File) *pipe { return &pipe{in: in, out: out, reader: bufio.NewReader(in)} }

// close returns once the browser has gone, so that its files can be removed.
func (p *pipe) close() {
	p.out.Close()
	if p.in.SetReadDeadline(time.Now().Add(patience)) == nil {
		_, _ = io.Copy(io.Discard, p.in)
	}
	p.in.Close()
}

// call sends a command and waits for its answer, which it stores in result
// unless that is nil.
func (p *pipe) call(method string, arguments params, result any) error {
	answer, err := p.exchange(method, arguments)
	switch {
	case err != nil:
		p.broken = true
		return fmt.Errorf("%s: Chromium gave no answer: %w", method, err)
	case answer.Error != nil:
		return fmt.Errorf("%s: %s", method, answer.Error.Message)
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer.Result, result)
}

func (p *pipe) exchange(method string, arguments params) (message, error) {
	p.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
		Session string `json:"sessionId,omitempty"`
	}{p.lastID, method, arguments, p.session})
	if err != nil {
		return message{}, err
	}
	if _, err := p.out.Write(append(request, 0)); err != nil {
		return message{}, err
	}
	if err := p.in.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return message{}, err
	}
	for {
		var m message
		raw, err := p.reader.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(raw[:len(raw)-1], &m)
		}
		if err != nil || m.ID == p.lastID {
			return m, err
		}
		if m.Method == "Log.entryAdded" && strings.Contains(string(m.Params), networkChanged) {
			p.interrupted = true
		}
		if isComplaint(m) {
			p.complaints = append(p.complaints, string(m.Params))
		}
	}
}

// isComplaint passes over failed requests, which tests cause on purpose.
func isComplaint(m message) bool {
	if m.Method != "Log.entryAdded" {
		return m.Method == "Runtime.exceptionThrown"
	}
	var event struct {
		Entry struct{ Source, Level string }
	}
	return json.Unmarshal(m.Params, &event) != nil || (event.Entry.Level == "error" && event.Entry.Source != "network")
}
