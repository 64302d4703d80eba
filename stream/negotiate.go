package stream

import "net/http"

func (s *Server) connect(w http.ResponseWriter, _ *http.Request) {
	http.Error(w, "no streaming protocol is served yet", http.StatusNotImplemented)
}
