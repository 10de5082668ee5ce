package glusterd

import (
	"errors"
	"net/http"
	"net/url"
	"os"
)

// keepProxyFromEtcd must run before anything makes a request. etcd's members call each
// other through http.ProxyFromEnvironment, with no setting against it. That reads the
// environment only once, so the first call gets one that exempts every host. Webhooks,
// and the program that a rollout starts, get the real one.
func keepProxyFromEtcd() error {
	const name = "NO_PROXY"
	value, set := os.LookupEnv(name)
	if err := os.Setenv(name, "*"); err != nil {
		return err
	}
	_, err := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{}})
	if set {
		return errors.Join(err, os.Setenv(name, value))
	}
	return errors.Join(err, os.Unsetenv(name))
}
