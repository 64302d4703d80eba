package tap

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/internal/rpc"
	"crib/lab/calls"
	"crib/lab/fault"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// TracesAPI is set while the first node's kubelet reaches the API server through a Requests.
const TracesAPI trace.Flag = "trace-api"

// Requests is the transport of a proxy between a kubelet and the API server. It puts each request in the trace, and
// under the fault rules.
type Requests struct {
	tap        serverTap
	upstream   http.RoundTripper
	kubeletPID func(context.Context) int
}

// NewRequests is called once in a process.
func NewRequests(
	node *rpc.Client, config api.Config, upstream http.RoundTripper, kubeletPID func(context.Context) int,
) Requests {
	return Requests{newServerTap(node, config), upstream, kubeletPID}
}

// RoundTrip returns an error only if the API server has given no reply.
func (r Requests) RoundTrip(request *http.Request) (*http.Response, error) {
	named := calls.ParseRequest(request)
	scope := trace.Scope{
		Node: r.tap.nodeName, Call: r.tap.recorder.NextCall(), Method: named.Method, Caller: trace.Kubelet,
	}
	if calls.Named(named.Method).Subject == calls.Pod {
		scope.Namespace, scope.PodName = named.Namespace, named.Name
	}
	_, resource, _ := strings.Cut(named.Method, " ")
	polling, began := calls.IsQuery(named.Method) || resource == "leases" || resource == "events", time.Now()
	r.tap.record(trace.Event{
		Kind: trace.Call, From: trace.Client, To: trace.API, Scope: scope, Polling: polling,
		Text: strings.TrimSpace(named.Name + " " + request.URL.Query().Get("fieldSelector")),
	}, nil, nil)

	response, err := r.underFaults(scope.With(request.Context()), request)
	reply := trace.Event{Kind: trace.Reply, From: trace.API, To: trace.Client, Scope: scope, Code: codes.OK.String()}
	switch {
	case err != nil:
		reply.Code, reply.Text = status.FromContextError(err).Code().String(), err.Error()
	case response.StatusCode >= http.StatusBadRequest:
		reply.Code = fmt.Sprint(response.StatusCode)
	}
	reply.Polling, reply.TookMS = polling && !reply.IsFailure(), float64(time.Since(began).Microseconds())/1000
	r.tap.record(reply, nil, nil)
	return response, err
}

func (r Requests) underFaults(ctx context.Context, request *http.Request) (response *http.Response, err error) {
	if !fault.Active(r.tap.flags) {
		return r.upstream.RoundTrip(request)
	}
	var unanswered error
	work := func(ctx context.Context, _ bool) (proto.Message, error) {
		response, unanswered = r.upstream.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // see below
		if unanswered == nil {
			// The work's ctx may outlast the request, and so could a watch.
			body := response.Body
			context.AfterFunc(request.Context(), func() { body.Close() })
		}
		return nil, nil //nolint:nilnil // it has no message to edit
	}
	_, err = fault.Inject(ctx, r.tap.first, fault.Call{Kubelet: r.kubeletPID(ctx)}, work)
	injected, isInjected := status.FromError(err)
	switch {
	case err == nil:
		return response, unanswered
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case !isInjected:
		return nil, err
	}
	return refusal(injected), nil
}

// refusals has the API server's nearest equivalent of a rule's error code. Any other is an InternalError.
var refusals = map[codes.Code]meta.Status{
	codes.InvalidArgument:   {Code: http.StatusBadRequest, Reason: meta.StatusReasonBadRequest},
	codes.Unauthenticated:   {Code: http.StatusUnauthorized, Reason: meta.StatusReasonUnauthorized},
	codes.PermissionDenied:  {Code: http.StatusForbidden, Reason: meta.StatusReasonForbidden},
	codes.NotFound:          {Code: http.StatusNotFound, Reason: meta.StatusReasonNotFound},
	codes.AlreadyExists:     {Code: http.StatusConflict, Reason: meta.StatusReasonAlreadyExists},
	codes.Aborted:           {Code: http.StatusConflict, Reason: meta.StatusReasonConflict},
	codes.ResourceExhausted: {Code: http.StatusTooManyRequests, Reason: meta.StatusReasonTooManyRequests},
	codes.Unavailable:       {Code: http.StatusServiceUnavailable, Reason: meta.StatusReasonServiceUnavailable},
	codes.DeadlineExceeded:  {Code: http.StatusGatewayTimeout, Reason: meta.StatusReasonTimeout},
}

// refusal has no Retry-After, so client-go does not try again behind the kubelet's back.
func refusal(injected *status.Status) *http.Response {
	answer, isKnown := refusals[injected.Code()]
	if !isKnown {
		answer = meta.Status{Code: http.StatusInternalServerError, Reason: meta.StatusReasonInternalError}
	}
	answer.TypeMeta = meta.TypeMeta{APIVersion: "v1", Kind: "Status"}
	answer.Status, answer.Message = meta.StatusFailure, injected.Message()
	body, _ := json.Marshal(answer) // it has only strings and a number
	return &http.Response{
		StatusCode: int(answer.Code), Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)),
	}
}
