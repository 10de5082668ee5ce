package cluster

import (
	"errors"
	"io/fs"
	"net/http"
	"os"

	"github.com/gorilla/mux"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
)

func (p *Plugin) makeBackup(w http.ResponseWriter, r *http.Request) error {
	made, err := p.node.Backups().Make(r.Context())
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/v1/cluster/backups/"+made.Name)
	return rest.Reply(w, http.StatusCreated, showBackup(made))
}

func (p *Plugin) listBackups(w http.ResponseWriter, _ *http.Request) error {
	backups := []api.Backup{}
	for _, b := range p.node.Backups().Dir().List() {
		backups = append(backups, showBackup(b))
	}
	return rest.Reply(w, http.StatusOK, backups)
}

func (p *Plugin) downloadBackup(w http.ResponseWriter, r *http.Request) error {
	b, err := p.node.Backups().Dir().Find(mux.Vars(r)["name"])
	var file *os.File
	if err == nil {
		file, err = os.Open(b.Path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return rest.Errorf(http.StatusNotFound, "backup not found; each peer keeps its own, and GET /v1/cluster/backups lists this one's")
	}
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, r, b.Name, b.Created, file)
	return nil
}

func showBackup(b backup.Backup) api.Backup {
	return api.Backup{Name: b.Name, Size: uint64(b.Size), CreatedAt: b.Created.UTC(), Revision: b.Revision, PeerID: b.MadeBy}
}
