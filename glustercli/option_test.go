package glustercli

import (
	"net/http"

	"github.com/bricklayer-storage/bricklayer/api"
)

func (p *pool) serveOptions() {
	options := []api.Option{
		{
			Name: "cluster/distribute.min-free-disk", Value: "10%", DefaultValue: "10%", Level: api.OptionBasic,
			StockNames: []string{"cluster.min-free-disk"},
		},
		{Name: "cluster/replicate.eager-lock", Value: "off", DefaultValue: "on", Modified: true, Level: api.OptionAdvanced},
		{Name: "performance/io-cache.io-cache", Value: "off", DefaultValue: "off", Level: api.OptionAdvanced, Description: "A read cache."},
	}
	group := api.OptionGroup{Name: "mine", Description: "For logs", Options: []api.GroupOption{{Name: options[1].Name, OnValue: "off"}}}
	p.on("GET /v1/volumes/data/options", ok(options))
	p.on("GET /v1/volumes/data/options/performance/io-cache.io-cache", ok(options[2]))
	p.on("POST /v1/volumes/old/options", ok(stoppedVolume()))
	noted := stoppedVolume()
	noted.OptionNotes = []string{"true already, so not stored: nfs.disable on"}
	p.on("POST /v1/volumes/noted/options", ok(noted))
	p.on("DELETE /v1/volumes/old/options", ok(stoppedVolume()))
	p.on("GET /v1/volumes/options-group", ok([]api.OptionGroup{group}))
	p.on("POST /v1/volumes/options-group", ok(group))
	p.on("DELETE /v1/volumes/options-group/mine", reply{status: http.StatusNoContent})
	p.on("GET /v1/cluster/options", ok([]api.ClusterOption{
		{Key: api.ClusterAllowDegraded, Value: "off", Default: "on", Modified: true},
		{Key: api.ClusterProvisionerFallback, Value: "off", Default: "off"},
	}))
	p.on("POST /v1/cluster/options", ok(map[string]string{api.ClusterAllowDegraded: "off"}))
}
