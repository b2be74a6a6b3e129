package dispatch

import (
	pbv0 "github.com/a2aproject/a2a-go/a2apb"
	"github.com/a2aproject/a2a-go/v2/a2a"
	convv0 "github.com/a2aproject/a2a-go/v2/a2apb/v0/pbconv"
	pbv1 "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	convv1 "github.com/a2aproject/a2a-go/v2/a2apb/v1/pbconv"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/baton/baton/internal/wire"
)

// rpc is a call in the protobufs of its version.
type rpc struct {
	method  string
	request proto.Message
	receive func(grpc.ClientStream) (a2a.Event, error)
}

func newRPC(c *call) (rpc, error) {
	if c.method.Sends() {
		return newSendRPC(c)
	}
	id, name, tenant := c.task, convv0.MakeTaskName(a2a.TaskID(c.task)), c.endpoint.Tenant
	switch v1 := c.dialect == wire.V1; {
	case c.method == wire.Subscribe && v1:
		return rpc{pbv1.A2AService_SubscribeToTask_FullMethodName, &pbv1.SubscribeToTaskRequest{Id: id, Tenant: tenant}, receive(convv1.FromProtoStreamResponse)}, nil
	case c.method == wire.Subscribe:
		return rpc{pbv0.A2AService_TaskSubscription_FullMethodName, &pbv0.TaskSubscriptionRequest{Name: name}, receive(convv0.FromProtoStreamResponse)}, nil
	case c.method == wire.CancelTask && v1:
		return rpc{pbv1.A2AService_CancelTask_FullMethodName, &pbv1.CancelTaskRequest{Id: id, Tenant: tenant}, receive(convv1.FromProtoTask)}, nil
	case c.method == wire.CancelTask:
		return rpc{pbv0.A2AService_CancelTask_FullMethodName, &pbv0.CancelTaskRequest{Name: name}, receive(convv0.FromProtoTask)}, nil
	case v1:
		return rpc{pbv1.A2AService_GetTask_FullMethodName, &pbv1.GetTaskRequest{Id: id, Tenant: tenant}, receive(convv1.FromProtoTask)}, nil
	}
	return rpc{pbv0.A2AService_GetTask_FullMethodName, &pbv0.GetTaskRequest{Name: name}, receive(convv0.FromProtoTask)}, nil
}

func newSendRPC(c *call) (rpc, error) {
	send, err := wire.SendToSDK(c.dialect, c.send)
	if err != nil {
		return rpc{}, err
	}
	if c.dialect == wire.V1 {
		send.Tenant = c.endpoint.Tenant
		request, err := convv1.ToProtoSendMessageRequest(send)
		if c.method.Streams() {
			return rpc{pbv1.A2AService_SendStreamingMessage_FullMethodName, request, receive(convv1.FromProtoStreamResponse)}, err
		}
		return rpc{pbv1.A2AService_SendMessage_FullMethodName, request, receive(convv1.FromProtoSendMessageResponse)}, err
	}
	request, err := convv0.ToProtoSendMessageRequest(send)
	if c.method.Streams() {
		return rpc{pbv0.A2AService_SendStreamingMessage_FullMethodName, request, receive(convv0.FromProtoStreamResponse)}, err
	}
	return rpc{pbv0.A2AService_SendMessage_FullMethodName, request, receive(convv0.FromProtoSendMessageResponse)}, err
}

// receive returns a reader of the protobuf that convert takes.
func receive[Reply any, Event a2a.Event](convert func(*Reply) (Event, error)) func(grpc.ClientStream) (a2a.Event, error) {
	return func(stream grpc.ClientStream) (a2a.Event, error) {
		reply := new(Reply)
		if err := stream.RecvMsg(reply); err != nil {
			return nil, err
		}
		return convert(reply)
	}
}
