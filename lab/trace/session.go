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

// A client's headers may be long, and the ring keeps what is made of them.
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
	if e.Scope, e.From, e.To = o.scope, Streams, Client; fromClient {
		e.From, e.To = Client, Streams
	}
	o.hub.Publish(e)
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxClientText, text) }

func (o observer) Offered(offer stream.Offer) {
	upgrade := &Upgrade{HTTPMethod: offer.HTTPMethod, Transport: offer.Transport}
	for _, name := range offer.Protocols[:min(len(offer.Protocols), maxOffers)] {
		upgrade.Offered = append(upgrade.Offered, shorten(name))
	}
	text := offer.HTTPMethod + " with no upgrade to spdy or websocket"
	if offer.Transport != "" {
		text = fmt.Sprintf("%s upgrade to %s, offers %s", offer.HTTPMethod, offer.Transport, cmp.Or(strings.Join(upgrade.Offered, ", "), "no protocol"))
	}
	o.publish(true, Event{Kind: Session, Text: text, Upgrade: upgrade})
}

func (o observer) Answered(offer stream.Offer, answer stream.Answer) {
	text := fmt.Sprintf("%d refused: %s", answer.Status, shorten(answer.Reason))
	if answer.Status == http.StatusSwitchingProtocols {
		text = fmt.Sprintf("%d chose %s", answer.Status, cmp.Or(answer.Chosen, "the unnamed protocol"))
	}
	o.publish(false, Event{Kind: Session, Text: text, Upgrade: &Upgrade{Transport: offer.Transport, Status: answer.Status, Chosen: answer.Chosen}})
}

func (o observer) Ended(cause error) {
	text := "ended: the client hung up"
	if cause != nil {
		text = "ended: " + shorten(cause.Error())
	}
	o.publish(cause == nil, Event{Kind: Session, Text: text})
}

func (o observer) Watching() bool { return o.hub.Watching() }

func (o observer) Frame(f stream.Frame) {
	e := Event{Kind: Frame, Text: frameText(f), Frame: &FrameInfo{
		Type: string(f.Type), Transport: f.Transport, Stream: f.Stream, StreamID: f.StreamID, Channel: f.Channel,
		Size: f.Size, Port: f.Port, RequestID: shorten(f.RequestID), Header: bytes.Clone(f.Header),
	}}
	if o.hub.WantsPayloads() {
		e.Payload = bytes.Clone(f.Data[:min(len(f.Data), MaxPayload)])
	}
	o.publish(f.FromClient, e)
}

// frameText has numbers from a frame's data, but never its words.
func frameText(f stream.Frame) string {
	var text string
	switch f.Type {
	case stream.FrameData:
		if text = fmt.Sprint(f.Size, " bytes"); f.Size == 1 {
			text = "1 byte"
		}
	case stream.FrameResize:
		var size stream.Size
		if text = "part of a size"; json.NewDecoder(bytes.NewReader(f.Data)).Decode(&size) == nil {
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
	if json.Unmarshal(data, &status) != nil {
		return "failure, as plain text"
	}
	for _, cause := range status.Details.Causes {
		if cause.Reason == "ExitCode" {
			return "exit code " + cause.Message
		}
	}
	return strings.ToLower(status.Status)
}
