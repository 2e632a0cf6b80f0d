package gates

import (
	"maps"

	"github.com/tarebench/tare/internal/ground/remark"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/target"
	"github.com/tarebench/tare/internal/workload"
)

// describe says what is measured: some work on a server, and perhaps on a reference too.
func describe(cfg settings.Gates, work workload.Workload, sides ...*target.Conn) (s runner.Subject, remarks remark.List) {
	candidate := sides[0]
	s.Server = candidate.Label + ", model " + candidate.ShownModel()
	s.Machine = cfg.Target
	s.Workload, s.Aliases = candidate.Key()
	maps.Copy(s.Workload, work.Key())
	remarks.Add(candidate.List)
	for _, reference := range sides[1:] {
		s.Server += ", against " + reference.Label + ", model " + reference.ShownModel()
		remarks.Add(reference.List)
		if reference.Model != candidate.Model {
			remarks.Warnf("the reference does not list the candidate's model, so two models are compared: set model if that is not meant")
		}
	}
	return s, remarks
}
