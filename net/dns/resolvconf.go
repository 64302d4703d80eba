package dns

import (
	"fmt"
	"strings"

	"github.com/miekg/dns"
)

// ResolvConf returns the text of a resolv.conf.
func ResolvConf(searches, servers, options []string) string {
	var text strings.Builder
	line := func(keyword string, words ...string) {
		if len(words) > 0 {
			fmt.Fprintln(&text, keyword, strings.Join(words, " "))
		}
	}
	line("search", searches...)
	for _, server := range servers {
		line("nameserver", server)
	}
	line("options", options...)
	return text.String()
}

// UserSearches returns the user's search domains.
func UserSearches() []string {
	config, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return nil
	}
	return config.Search
}
