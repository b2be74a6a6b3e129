package card

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	current = "1.0"
	legacy  = "0.3"
)

// readInterfaces merges 1.0's supportedInterfaces with the url and
// additionalInterfaces of earlier versions. Many cards have both.
func readInterfaces(o object) []Interface {
	var found []Interface
	add := func(i Interface) {
		if !slices.Contains(found, i) {
			found = append(found, i)
		}
	}
	declared := readProtocol(o.get("protocolVersion"))
	supported := o.get("supportedInterfaces", "interfaces")
	for _, entry := range supported.list(maxInterfaces) {
		if i, ok := readInterface(entry, cmp.Or(declared, current)); ok {
			add(i)
		}
	}

	address := o.at("url")
	if len(found) == 0 || o.has("url") {
		address = o.get("url", "endpoint", "endpointUrl", "serviceUrl", "baseUrl")
	}
	if address.isObject() {
		address.warn("is an object, not a string; read its url")
		address = address.object().get("url")
	}
	if !address.absent() && string(address.raw) != `""` {
		if declared == current && len(found) == 0 {
			address.warn("A2A 1.0 lists addresses in supportedInterfaces; read as its only entry")
		}
		binding := readBinding(o.get("preferredTransport"))
		add(Interface{URL: readAddress(address, binding), Binding: binding, Protocol: cmp.Or(declared, legacy)})
	}
	for _, entry := range o.get("additionalInterfaces").list(maxInterfaces) {
		if i, ok := readInterface(entry, cmp.Or(declared, legacy)); ok {
			add(i)
		}
	}
	supported.within(len(found), maxInterfaces)

	// A card may offer bindings of its own. They matter only if nothing else is
	// left, when they explain why the agent cannot be called.
	if slices.ContainsFunc(found, Interface.callable) {
		return slices.DeleteFunc(found, func(i Interface) bool { return !i.callable() })
	}
	if len(found) > 0 {
		supported.warn("baton speaks %s, %s and %s, not %.64q; the agent can be ranked but not called", JSONRPC, REST, GRPC, found[0].Binding)
	}
	return found
}

func (i Interface) callable() bool {
	return i.Binding == JSONRPC || i.Binding == REST || i.Binding == GRPC
}

func readInterface(v value, protocol string) (Interface, bool) {
	if v.isString() {
		v.warn("is a string, not an object; read as a %s address", JSONRPC)
		return Interface{URL: readAddress(v, JSONRPC), Binding: JSONRPC, Protocol: protocol}, true
	}
	o := v.object()
	if !v.isObject() {
		return Interface{}, false
	}
	var binding value
	if o.has("transport") && !o.has("protocolBinding") {
		binding = o.get("transport")
	} else {
		binding = o.get("protocolBinding", "binding", "protocol", "type")
	}
	if binding.absent() {
		binding.warn("is missing; assuming %s", JSONRPC)
	}
	i := Interface{
		Binding:  readBinding(binding),
		Protocol: cmp.Or(readProtocol(o.get("protocolVersion")), protocol),
		Tenant:   o.get("tenant").text(),
	}
	i.URL = readAddress(o.get("url", "endpoint"), i.Binding)
	return i, true
}

func readBinding(v value) Binding {
	written := readName(v)
	var binding Binding
	switch fold(written) {
	case "":
		return JSONRPC
	case "jsonrpc", "jsonrpc2", "jsonrpc20", "jsonrpchttp", "httpjsonrpc", "a2a", "http", "https", "sse":
		binding = JSONRPC
	case "httpjson", "jsonhttp", "rest", "httprest", "restjson":
		binding = REST
	case "grpc":
		binding = GRPC
	default:
		return Binding(written)
	}
	if written != string(binding) {
		v.warn("read %q as %q", written, binding)
	}
	return binding
}

// readProtocol returns the version to speak, or "" if v does not say.
func readProtocol(v value) string {
	written := v.text()
	if written == "" {
		return ""
	}
	major, _, _ := strings.Cut(strings.TrimLeft(written, "vV "), ".")
	switch n, err := strconv.Atoi(strings.TrimSpace(major)); {
	case err == nil && n == 0:
		return legacy
	case err == nil && n == 1:
		return current
	}
	v.warn("%.32q is not an A2A version that baton knows; going by the card's shape", written)
	return ""
}

// readAddress returns an absolute URL, a gRPC host and port, or a reference
// for [Card.ServedFrom] to resolve. Its messages leave the address out, because
// it may hold a key.
func readAddress(v value, binding Binding) string {
	address := strings.TrimSpace(v.text())
	if !(Interface{Binding: binding}).callable() {
		return address
	}
	if isRelative(address) {
		v.warn("is not a full address; the agent can be called only if its card is added by URL")
	} else if binding != GRPC && !strings.Contains(address, "://") {
		scheme := "https"
		if u, err := url.Parse("//" + address); err == nil && (isLocal(u.Hostname()) || u.Port() != "" && u.Port() != "443") {
			scheme = "http"
		}
		v.warn("has no scheme; assuming %s", scheme)
		address = scheme + "://" + address
	}
	switch u, err := parseAddress(address); {
	case err != nil:
		v.fail("is not a valid address; write it as https://host:port/path")
	case isRelative(address):
	case binding == GRPC && u.Scheme == "dns":
	case u.Hostname() == "":
		v.fail("has no host; write it as https://host:port/path")
	case u.Scheme == "http" || u.Scheme == "https":
	case binding == GRPC && (u.Scheme == "" || u.Scheme == "grpc" || u.Scheme == "grpcs"):
	default:
		v.fail("has the scheme %.32q, which %s cannot use; write an http or https address", u.Scheme, binding)
	}
	return address
}

// isRelative tells "/a2a" and "rpc" from "example.com/a2a" and "agent:8000".
func isRelative(address string) bool {
	first := address
	if end := strings.IndexAny(address, "/?#"); end >= 0 {
		first = address[:end]
	}
	return strings.Trim(first, ".") == "" || !strings.ContainsAny(first, ".:") && first != "localhost"
}

// parseAddress is url.Parse, except that it reads "host:port" as a host.
func parseAddress(address string) (*url.URL, error) {
	if !isRelative(address) && !strings.Contains(address, "://") {
		address = "//" + address
	}
	return url.Parse(address)
}
