package a2a_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	sdkgrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/baton/baton"
)

// sdkClient is the official Go client, on one of a card's interfaces.
type sdkClient struct {
	*a2aclient.Client
	ctx context.Context
}

func newSDKClient(t *testing.T, w *world, over *http.Client, i *sdk.AgentInterface) sdkClient {
	t.Helper()
	ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{"Authorization": {"Bearer " + w.Key(baton.KeyRequest{Name: "go"})}})
	c := must(a2aclient.NewFromEndpoints(ctx, []*sdk.AgentInterface{i},
		a2aclient.WithJSONRPCTransport(over), a2aclient.WithRESTTransport(over),
		a2aclient.WithCompatTransport(a2av0.Version, sdk.TransportProtocolJSONRPC, a2av0.NewJSONRPCTransportFactory(a2av0.JSONRPCTransportConfig{Client: over})),
		sdkgrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials()))))
	t.Cleanup(func() { _ = c.Destroy() })
	return sdkClient{c, ctx}
}

func sdkText(words string) *sdk.SendMessageRequest {
	return &sdk.SendMessageRequest{Message: sdk.NewMessage(sdk.MessageRoleUser, sdk.NewTextPart(words))}
}

// stream returns the last state and the streamed text.
func (c sdkClient) stream(words string) string {
	var state sdk.TaskState
	var answer string
	for event, err := range c.SendStreamingMessage(c.ctx, sdkText(words)) {
		switch e := must(event, err).(type) {
		case *sdk.TaskStatusUpdateEvent:
			state = e.Status.State
		case *sdk.TaskArtifactUpdateEvent:
			answer += e.Artifact.Parts[0].Text()
		}
	}
	return string(state) + " " + answer
}

func TestTheOfficialGoClientWorksOnEveryInterface(t *testing.T) {
	t.Parallel()
	w := newWorld(t, baton.Config{})
	for _, agent := range []string{"echo", "weather-desk"} { // of A2A 1.0 and 0.3
		served := must(agentcard.DefaultResolver.Resolve(t.Context(), w.URL+"/agents/"+agent+"/"))
		same(t, len(served.SupportedInterfaces), 4)
		for _, i := range served.SupportedInterfaces {
			t.Run(fmt.Sprint(agent, " ", i.ProtocolBinding, " ", i.ProtocolVersion), func(t *testing.T) {
				c := newSDKClient(t, w, http.DefaultClient, i)
				sent := must(c.SendMessage(c.ctx, sdkText("hello"))).(*sdk.Task)
				same(t, sent.Artifacts[0].Parts[0].Text(), "echo: hello")
				same(t, must(c.GetTask(c.ctx, &sdk.GetTaskRequest{ID: sent.ID})), sent)
				same(t, c.stream("chunks 3"), "TASK_STATE_COMPLETED 0 1 2 ")

				slow := sdkText("slow")
				slow.Config = &sdk.SendMessageConfig{ReturnImmediately: true}
				id := must(c.SendMessage(c.ctx, slow)).TaskInfo().TaskID
				same(t, must(c.CancelTask(c.ctx, &sdk.CancelTaskRequest{ID: id})).Status.State, sdk.TaskStateCanceled)

				config := &sdk.PushConfig{TaskID: id, URL: newWebhook(t).url, Auth: &sdk.PushAuthInfo{Scheme: "Bearer", Credentials: "secret"}}
				created := must(c.CreateTaskPushConfig(c.ctx, config))
				same(t, created.Auth, config.Auth)
				same(t, must(c.ListTaskPushConfigs(c.ctx, &sdk.ListTaskPushConfigRequest{TaskID: id})), []*sdk.PushConfig{created})
				check(c.DeleteTaskPushConfig(c.ctx, &sdk.DeleteTaskPushConfigRequest{TaskID: id, ID: created.ID}))
				same(t, must(c.GetExtendedAgentCard(c.ctx, &sdk.GetExtendedAgentCardRequest{})).Name, served.Name)
			})
		}
	}
}
