package ipam

import (
	"context"
	"slices"

	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
)

// applier is the service as the catalog sees it.
type applier struct{ *Service }

func (applier) Kinds() []string {
	return []string{kindHost, kindSubnet, kindTemplate, kindPool, kindIPaddr}
}

func (a applier) Prepare(ctx context.Context, documents []*manifest.Document, options catalog.Options) (catalog.Stage, error) {
	b := readBatch(documents)
	return func(tx *store.Tx) (changes []catalog.Change, err error) {
		err = a.within(ctx, tx, func(d *draft) error {
			if changes, err = d.stage(b, options.Force); err != nil || !options.DryRun || !b.valid() {
				return err
			}
			impact, err := d.forecast()
			impact.annotate(changes)
			return err
		})
		return changes, err
	}, nil
}

// batch is an apply's documents, each checked by itself.
type batch struct {
	documents []*manifest.Document
	pools     []*incoming[PoolSpec]
	subnets   []*incoming[SubnetSpec]
	templates []*incoming[TemplateSpec]
	hosts     []*incoming[HostSpec]
	ipaddrs   []*incoming[IPaddrSpec]
}

// mostOfLayout bounds the Subnets, pools and templates of one apply, each of which is compared with all the others.
const mostOfLayout = 10_000

func readBatch(documents []*manifest.Document) *batch {
	layout := keep(documents, func(d *manifest.Document) bool {
		return slices.Contains([]string{kindSubnet, kindPool, kindTemplate}, d.Kind)
	})
	if len(layout) > mostOfLayout {
		layout[mostOfLayout].Problem("", "there are more than %d Subnets, SubnetPools and L2Templates; apply them in parts", mostOfLayout)
		return &batch{documents: documents}
	}
	return &batch{
		documents: documents,
		pools:     decode(documents, kindPool, checkPool),
		subnets:   decode(documents, kindSubnet, checkSubnet),
		templates: decode(documents, kindTemplate, checkTemplate),
		hosts:     decode(documents, kindHost, checkHost),
		ipaddrs:   decode(documents, kindIPaddr, checkIPaddr),
	}
}

func (b *batch) valid() bool {
	return !slices.ContainsFunc(b.documents, func(document *manifest.Document) bool { return len(document.Problems) > 0 })
}

// stage puts the documents, each kind after those that it can refer to.
func (d *draft) stage(b *batch, force bool) ([]catalog.Change, error) {
	layout := slices.Concat(d.stagePools(b.pools, force), d.stageSubnets(b.subnets, force), d.stageTemplates(b.templates, force))
	hosts, err := d.stageHosts(b.hosts, force)
	return slices.Concat(layout, hosts, d.stageIPaddrs(b.ipaddrs, force)), err
}
