package gates

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/settings"
)

// Config holds the settings of the checks that judge a server. Start from Settings or
// Defaults. Package config describes the fields of each group, and the tags.
type Config struct {
	// Folders, baselines and what else every check has.
	config.Common

	// Base URL of an OpenAI-compatible server, with or without /v1. Unset, the gates use the embedded
	// mock engine.
	URL string `tare:"url" secret:"url"`

	// Fail rather than fall back on the embedded mock engine.
	RequireURL bool `tare:"require_url"`

	// Name of a remote server in baselines. It stands for both the machine and the host, so runners
	// and addresses may change.
	Target string `tare:"target"`

	// How long to wait through refused connections and 503s. For a server that tare starts, 0 stands
	// for 15 minutes.
	WaitReady time.Duration `tare:"wait_ready_s" min:"0"`

	// Model to ask for. Unset, it is the first that the server lists.
	Model string `tare:"model"`

	// Sent as a bearer token. It reaches no report, baseline, log or error.
	APIKey string `tare:"api_key" secret:"true"`

	// More request headers: a YAML or JSON map, or Name: value pairs with commas between. Their values
	// are kept as secret as the key. In a value, {session} and {request} stand for those ids. X-Request-Id is sent unless it is set to nothing.
	Headers http.Header `tare:"headers" secret:"true"`

	// Members to add to each request body, as a YAML or JSON map. A null removes a member.
	ExtraBody map[string]json.RawMessage `tare:"extra_body"`

	// Name of the length limit in chat requests.
	MaxTokensField string `tare:"max_tokens_field" default:"max_tokens" oneof:"max_tokens,max_completion_tokens"`

	// PEM certificates to trust beside the system's.
	CAFile string `tare:"ca_file" path:"true"`

	// A client certificate, a server name and a proxy.
	config.Gateway

	// A header of the answers, such as one that names the replica. A run under load has figures for each of its values.
	GroupByHeader string `tare:"group_by_header"`

	// Base URL of the reference server. Setting it turns the paired checks on.
	Against string `tare:"against" secret:"url"`

	// The reference as git names it, which tare builds and starts as it does the working tree. main... is the merge base.
	// Setting it turns the paired checks on.
	AgainstRevision string `tare:"against_revision"`

	// Warn when p99 of a stage of the harness is above this. 0 or less turns the warning off.
	LifecycleWarn time.Duration `tare:"lifecycle_drift_warn_threshold_ms" default:"50"`

	// Limits of single figures, in place of the general ones and the noise floor, in every gate. A YAML or
	// JSON map, such as {tpot_ms.p50: 3%, ttft_ms.p50: 20ms}.
	Limits map[string]string `tare:"limits"`

	// What the server costs for an hour, in any currency. A run under load then says what a million output tokens cost.
	CostPerHour float64 `tare:"cost_per_hour" min:"0" max:"1000000000"`

	// Kinds of traffic, as a YAML map from a name to settings, which are laid over the others. Each gate runs once
	// for each, as a subtest.
	Scenarios []config.Scenario `tare:"scenarios" secret:"true"`

	// Run only this one of the scenarios, or these, with commas between. With no scenarios it names the run, which
	// then has a baseline of its own.
	Scenario string `tare:"scenario"`

	// Servers that tare starts and stops, and their Prometheus page.
	Server config.Server `tare:"server"`

	// Values for {name} in the server's commands, as a map such as np=4,b=512. Each is also a setting of its own, such as
	// server.vars.np, which can be swept.
	ServerVars config.Vars `tare:"server.vars"`

	// The server's GPUs.
	GPU config.GPU `tare:"gpu"`

	// The cold, warm and paired TTFT gates.
	TTFT config.TTFT `tare:"ttft"`

	// The long-prompt gates.
	Long config.Long `tare:"long"`

	// The gate under load.
	Serving config.Serving `tare:"serving"`

	// The search for the highest load.
	Search config.Search `tare:"search"`

	// The place of this process in a run that spans machines.
	Shard config.Shard `tare:"shard"`

	// The embedded mock engine.
	Engine config.Engine `tare:"engine"`

	// How text reaches a speech server.
	TTS config.TTSInput `tare:"tts"`

	// What audio reaches a transcription server.
	STT config.STTInput `tare:"stt"`
}

// Defaults returns the default settings.
func Defaults() Config { return Config(settings.Defaults[settings.Gates]()) }
