package files

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"

	"golang.org/x/sys/unix"
)

// AgentName is the name under which a host runs the program that calls AgentMain.
const AgentName = "files-agent"

// AgentMain has two commands. "serve ADDRESS" carries out the operations that an
// Agent sends, and "walk DIR" prints a Listing as JSON.
func AgentMain(args []string) error {
	switch {
	case len(args) == 2 && args[0] == "walk":
		return json.NewEncoder(os.Stdout).Encode(Walk(args[1]))
	case len(args) == 2 && args[0] == "serve":
		unix.Umask(0)
		server := rpc.NewServer()
		if err := server.RegisterName(AgentName, service{}); err != nil {
			return err
		}
		listener, err := net.Listen("tcp", args[1])
		if err != nil {
			return err
		}
		server.Accept(listener)
		return nil
	}
	return fmt.Errorf("usage: %s serve ADDRESS | walk DIR", AgentName)
}

// Request is the argument of the agent's one call.
type Request struct {
	Root string
	Op   Op
}

type service struct{}

func (service) Do(request Request, found *Listing) (err error) {
	*found, err = Do(request.Root, request.Op)
	return err
}

// Agent calls Do on a host. It is safe for concurrent use.
type Agent struct{ client *rpc.Client }

// NewAgent takes a connection to the address that an agent serves.
func NewAgent(conn io.ReadWriteCloser) Agent { return Agent{rpc.NewClient(conn)} }

// Do leaves the operation running if ctx ends first.
func (a Agent) Do(ctx context.Context, root string, op Op) (Listing, error) {
	found := new(Listing)
	select {
	case call := <-a.client.Go(AgentName+".Do", Request{root, op}, found, nil).Done:
		return *found, call.Error
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
