package target

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/secret"
	"github.com/tarebench/tare/internal/shell"
)

// ShownModel returns the model's name without any secret that it holds.
func (c *Conn) ShownModel() string { return c.hider.Hide(c.Model) }

// Key returns the server's part of a baseline's key. The secret members of extra_body are
// hidden by their names, and a value that holds another secret is given as a digest.
// So that finding a file never depends on what is secret today, aliases has
// every spelling that a file may have for each value.
func (c *Conn) Key() (key map[string]string, aliases map[string][]string) {
	values := map[string]string{"model": c.Model}
	if len(c.cfg.ExtraBody) > 0 {
		values["extra_body"] = secret.HideMembers(canonical(c.cfg.ExtraBody), secret.Hidden)
	}
	secrets := c.cfg.Secrets()
	hider := secret.NewExactHider(secrets.Find())
	hidden := func(value string) string {
		if hider.Hide(value) != value {
			return digestOf(value)
		}
		return value
	}
	var vars []string
	for name, value := range c.cfg.ServerVars {
		vars = append(vars, shell.Name(name)+"="+escape.ShellWord(hidden(value)))
	}
	if slices.Sort(vars); vars != nil {
		values["server.vars"] = strings.Join(vars, " ")
	}
	oldHider := secret.NewExactHider(secrets.FindAsInOldKeys())
	key, aliases = map[string]string{}, map[string][]string{}
	for name, value := range values {
		aliases[name] = []string{value, digestOf(value), oldHider.Hide(value)}
		key[name] = hidden(value)
	}
	if c.cfg.Proxy != "" {
		key["proxy"] = "true"
	}
	if c.IsEmbedded() || c.host != "" && c.cfg.Target == "" {
		key["host"] = c.host
	}
	return key, aliases
}

func digestOf(value string) string { return fmt.Sprintf("hidden-%.6x", sha256.Sum256([]byte(value))) }

// canonical returns the same text for the same members, however they were written.
func canonical(members map[string]json.RawMessage) string {
	var tree any
	text, _ := json.Marshal(members) // the client has checked them
	if json.Unmarshal(text, &tree) == nil {
		text, _ = json.Marshal(tree)
	}
	return string(text)
}
