package trace

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"crib/stream"
)

// Limits on what is kept of a client's headers, which may be long and would stay in the hub's ring.
const (
	maxOffers     = 16
	maxClientText = 256
)

// observer turns what happens at one streaming URL into events.
type observer struct {
	hub   *Hub
	scope Scope
}

// Observer returns the observer for the session of a call.
func (h *Hub) Observer(scope Scope) stream.Observer { return observer{h, scope} }

func (o observer) publish(fromClient bool, e Event) {
	e.Scope, e.From, e.To = o.scope, Streams, Client
	if fromClient {
		e.From, e.To = Client, Streams
	}
	o.hub.Publish(e)
}

func truncate(text string) string { return fmt.Sprintf("%.*s", maxClientText, text) }

func (o observer) Offered(offer stream.Offer) {
	upgrade := &Upgrade{HTTPMethod: offer.HTTPMethod, Transport: offer.Transport}
	for _, name := range offer.Protocols[:min(len(offer.Protocols), maxOffers)] {
		upgrade.Offered = append(upgrade.Offered, truncate(name))
	}
	text := offer.HTTPMethod + " with no upgrade to spdy or websocket"
	if offer.Transport != "" {
		offered := cmp.Or(strings.Join(upgrade.Offered, ", "), "no protocol")
		text = fmt.Sprintf("%s upgrade to %s, offers %s", offer.HTTPMethod, offer.Transport, offered)
	}
	o.publish(true, Event{Kind: Session, Text: text, Upgrade: upgrade})
}

func (o observer) Answered(offer stream.Offer, answer stream.Answer) {
	text := fmt.Sprintf("%d refused: %s", answer.Status, truncate(answer.Reason))
	if answer.Status == http.StatusSwitchingProtocols {
		text = fmt.Sprintf("%d chose %s", answer.Status, cmp.Or(answer.Chosen, "the unnamed protocol"))
	}
	upgrade := &Upgrade{Transport: offer.Transport, Status: answer.Status, Chosen: answer.Chosen}
	o.publish(false, Event{Kind: Session, Text: text, Upgrade: upgrade})
}

func (o observer) Ended(cause error) {
	text := "ended: the client hung up"
	if cause != nil {
		text = "ended: " + truncate(cause.Error())
	}
	o.publish(cause == nil, Event{Kind: Session, Text: text, Failed: cause != nil})
}

func (o observer) Watching() bool { return o.hub.Watching() }

func (o observer) Frame(f stream.Frame) {
	e := Event{Kind: Frame, Text: frameText(f), Frame: &FrameInfo{
		Type: string(f.Type), Transport: f.Transport, Stream: f.Stream, StreamID: f.StreamID, Channel: f.Channel,
		Size: f.Size, Lost: f.Lost, Port: f.Port, RequestID: truncate(f.RequestID), Header: bytes.Clone(f.Header),
	}}
	if o.hub.WantsPayloads() {
		e.Payload = bytes.Clone(f.Data[:min(len(f.Data), MaxPayload)])
	}
	o.publish(f.FromClient, e)
}

// frameText summarises a frame. It may show numbers from the data, but never its text, which may be secret.
func frameText(f stream.Frame) string {
	var text string
	switch f.Type {
	case stream.FrameData:
		text = fmt.Sprint(f.Size, " bytes")
		if f.Size == 1 {
			text = "1 byte"
		}
	case stream.FrameResize:
		var size stream.Size
		text = "part of a size"
		if err := json.NewDecoder(bytes.NewReader(f.Data)).Decode(&size); err == nil {
			text = fmt.Sprintf("%dx%d", size.Width, size.Height)
		}
	case stream.FrameStatus:
		text = statusText(f.Data)
	default:
		return f.Note
	}
	if f.Note != "" {
		text += ", " + f.Note
	}
	return text
}

func statusText(data []byte) string {
	var status struct {
		Status  string
		Details struct {
			Causes []struct{ Reason, Message string }
		}
	}
	if err := json.Unmarshal(data, &status); err != nil {
		return "failure, as plain text"
	}
	for _, cause := range status.Details.Causes {
		if cause.Reason == "ExitCode" {
			return "exit code " + cause.Message
		}
	}
	return strings.ToLower(status.Status)
}
