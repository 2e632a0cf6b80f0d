package config

// Gateway holds what it takes to get through to a server. The preflight uses it only with via.
type Gateway struct {
	// PEM file of the client's certificate, with its chain, for a server that asks for one.
	CertFile string `tare:"cert_file" path:"true"`

	// PEM file of that certificate's private key. Unset, the key is in cert_file.
	KeyFile string `tare:"key_file" path:"true"`

	// Name to ask for in the TLS handshake, and to find in the server's certificate, in place of the URL's host.
	TLSServerName string `tare:"tls_server_name"`

	// Do not verify the server's certificate.
	Insecure bool `tare:"insecure"`

	// URL of an HTTP proxy, with any user and password. A proxy in the environment is never used.
	Proxy string `tare:"proxy" secret:"url"`
}
