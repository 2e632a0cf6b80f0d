package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// WriteJSON writes r as report.json holds it. Lists that are empty stay lists.
func (r *Report) WriteJSON(w io.Writer) error {
	out := *r
	for _, list := range []*[]string{&out.Reasons, &out.Next, &out.Warnings, &out.Notes} {
		if *list == nil {
			*list = []string{}
		}
	}
	if out.Gates == nil {
		out.Gates = []Gate{}
	}
	if out.Metrics == nil {
		out.Metrics = map[string]Metric{}
	}
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(&out)
}

// Read returns the report in the report.json at path.
func Read(path string) (*Report, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Report
	err = json.Unmarshal(data, &r)
	switch {
	case r.Schema > Schema:
		return nil, fmt.Errorf("%s has schema %d, and this tare reads up to %d: upgrade tare", path, r.Schema, Schema)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case r.Schema < 1 || r.Verdict == "":
		return nil, fmt.Errorf("%s is not a tare report", path)
	}
	r.addNewerFields()
	return &r, nil
}

// ReadAll returns the reports under dir, at any depth, oldest first. Those that
// cannot be read are named in the error, and the rest are still returned.
func ReadAll(dir string) ([]*Report, error) {
	var runs []*Report
	var errs []error
	// With a separator at the end, a root that is a symbolic link is followed.
	walkErr := filepath.WalkDir(filepath.Clean(dir)+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Name() == "report.json" {
			var r *Report
			if r, err = Read(path); err == nil {
				r.Dir, err = filepath.Rel(dir, filepath.Dir(path))
				runs = append(runs, r)
			}
		}
		errs = append(errs, err)
		return nil
	})
	slices.SortStableFunc(runs, func(a, b *Report) int { return a.Time.Compare(b.Time) })
	return runs, errors.Join(append(errs, walkErr)...)
}
