package pool

import "context"

// These let a caller judge a pool by itself: they return what the methods that
// fail the scenario would act on.

// LogDir is the directory that holds every host's logs.
func (p *Pool) LogDir() string { return p.logDir }

// TryAudit makes one round of Audit, and returns all that it finds wrong.
func (p *Pool) TryAudit(ctx context.Context) error { return p.audit(ctx) }

// Checksums reads every file below a directory, except GlusterFS's own.
func (n *Node) Checksums(ctx context.Context, dir string) (Files, error) {
	return n.checksums(ctx, dir)
}

// TryFiles says which of the files do not read back from the mount.
func (m *Mount) TryFiles(ctx context.Context, want Files) error {
	found, err := m.node.checksums(ctx, m.Dir)
	if err != nil {
		return err
	}
	return want.missingFrom(found)
}

// Finish is Stop for a writer whose writes may have failed.
func (w *Writer) Finish() (Files, []error) {
	w.finish()
	return w.Results()
}
