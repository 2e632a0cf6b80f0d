package config

// A Scenario is one kind of traffic: settings with a name, which are laid over the others.
type Scenario struct {
	Name string

	// Settings holds values by the names of their settings, as flags take them: "serving.concurrency": "8".
	Settings map[string]string
}

// Vars holds the values that stand for {name} in a server's commands.
type Vars map[string]string
