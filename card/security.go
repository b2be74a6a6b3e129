package card

import (
	"cmp"
	"slices"
	"strings"
)

// The descriptions in Card.Security. Anything else is an HTTP scheme's name.
const (
	apiKey            = "API key"
	apiKeyIn          = "API key in "
	oauth             = "OAuth 2.0"
	clientCredentials = "OAuth 2.0 client credentials from "
	openID            = "OpenID Connect"
	mutualTLS         = "mutual TLS"
)

// readSecurity reads securitySchemes, and the authentication block of A2A 0.1.
func readSecurity(o object) []string {
	var ways []string
	add := func(way string) {
		if way != "" && !slices.Contains(ways, way) {
			ways = append(ways, way)
		}
	}
	if v := o.get("securitySchemes"); v.isList() {
		v.warn("is a list, not an object; read each entry as a scheme")
		for _, entry := range v.list(maxEntries) {
			add(describeScheme(entry))
		}
	} else if schemes := v.object(); v.within(len(schemes.keys), maxEntries) {
		for _, name := range schemes.keys {
			add(describeScheme(schemes.at(name)))
		}
	}

	old := o.get("authentication")
	var header string
	if old.isObject() {
		block := old.object()
		header = block.get("apiKeyHeader").text()
		if !block.has("schemes") && block.has("type") {
			add(describeScheme(old))
		}
		old = block.get("schemes")
	}
	for _, entry := range old.list(maxEntries) {
		way := describeScheme(entry)
		if way == apiKey && header != "" {
			way = apiKeyIn + "header " + header
		}
		add(way)
	}
	o.at("securitySchemes").within(len(ways), maxEntries)
	return ways
}

// describeScheme reads a bare name (0.1), an object with a type (0.2 and 0.3)
// or an object that wraps one of several kinds (1.0).
func describeScheme(v value) string {
	if v.isString() {
		return describeKind(v.text(), object{value: v})
	}
	o := v.object()
	for _, kind := range []string{"apiKey", "httpAuth", "oauth2", "openIdConnect", "mtls"} {
		if wrapper := kind + "SecurityScheme"; o.has(wrapper) {
			return describeKind(kind, o.get(wrapper).object())
		}
	}
	kind := o.get("type", "scheme").text()
	if kind == "" && v.isObject() {
		v.warn("does not say what kind of scheme it is; ignored")
	}
	return describeKind(kind, o)
}

func describeKind(kind string, o object) string {
	switch fold(kind) {
	case "", "none", "public":
		return ""
	case "apikey":
		name := o.get("name").text()
		if name == "" {
			return apiKey
		}
		return apiKeyIn + fold(cmp.Or(o.at("in").text(), o.get("location").text(), "header")) + " " + name
	case "http", "httpauth":
		kind = cmp.Or(o.get("scheme").text(), "bearer")
	case "oauth", "oauth2", "oauth20":
		flows := o.get("flows").object()
		if tokenURL := flows.get("clientCredentials").object().get("tokenUrl").text(); tokenURL != "" {
			return clientCredentials + tokenURL
		}
		return oauth
	case "openidconnect", "oidc":
		return openID
	case "mtls", "mutualtls":
		return mutualTLS
	}
	if strings.EqualFold(kind, "bearer") || strings.EqualFold(kind, "basic") {
		return strings.ToLower(kind)
	}
	return kind
}

// encodeScheme is the inverse of describeScheme.
func encodeScheme(way string) fields {
	if place, ok := strings.CutPrefix(way, apiKeyIn); ok {
		if location, name, _ := strings.Cut(place, " "); name != "" && location != "" && location == fold(location) {
			return fields{"apiKeySecurityScheme": fields{"location": location, "name": name}}
		}
	}
	if tokenURL, ok := strings.CutPrefix(way, clientCredentials); ok && tokenURL != "" {
		flow := fields{"tokenUrl": tokenURL, "scopes": fields{}}
		return fields{"oauth2SecurityScheme": fields{"flows": fields{"clientCredentials": flow}}}
	}
	switch way {
	case apiKey:
		return fields{"apiKeySecurityScheme": fields{"location": "header"}}
	case oauth:
		return fields{"oauth2SecurityScheme": fields{"flows": fields{}}}
	case openID:
		return fields{"openIdConnectSecurityScheme": fields{}}
	case mutualTLS:
		return fields{"mtlsSecurityScheme": fields{}}
	}
	return fields{"httpAuthSecurityScheme": fields{"scheme": way}}
}
