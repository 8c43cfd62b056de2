package model

import (
	"fmt"
	"io"
	"net/http"
	"strings"
)

// A wire writes a reply in one API's format.
type wire struct{ w http.ResponseWriter }

func (o wire) whole(body string) {
	o.w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(o.w, body)
}

func (o wire) data(body string) {
	o.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(o.w, "data: %s\n\n", body)
}

// event sends an object that has its type, and the members given.
func (o wire) event(kind, members string) {
	o.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(o.w, "event: %s\ndata: {%s}\n\n", kind, strings.TrimSuffix(`"type":"`+kind+`",`+members, ","))
}

func (o wire) messages(req request, r reply) {
	const usage = `"usage":{"input_tokens":10,"output_tokens":5}`
	head := fmt.Sprintf(`"id":"msg_%s","type":"message","role":"assistant","model":%s,%s`, r.id, quote(req.Model), usage)
	if !req.Stream {
		o.whole(fmt.Sprintf(`{%s,"stop_reason":"end_turn","content":[{"type":"text","text":%s}]}`, head, quote(r.text)))
		return
	}
	block := func(index int, start, delta string) {
		o.event("content_block_start", fmt.Sprintf(`"index":%d,"content_block":%s`, index, start))
		o.event("content_block_delta", fmt.Sprintf(`"index":%d,"delta":%s`, index, delta))
		o.event("content_block_stop", fmt.Sprintf(`"index":%d`, index))
	}
	o.event("message_start", `"message":{`+head+`,"content":[]}`)
	stop := "tool_use"
	if len(r.calls) == 0 {
		stop = "end_turn"
		block(0, `{"type":"text","text":""}`, `{"type":"text_delta","text":`+quote(r.text)+`}`)
	}
	for i, c := range r.calls {
		block(i, fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s_%d","name":%q,"input":{}}`, r.id, i, c.tool.Name),
			`{"type":"input_json_delta","partial_json":`+quote(c.input)+`}`)
	}
	o.event("message_delta", `"delta":{"stop_reason":"`+stop+`"},`+usage)
	o.event("message_stop", "")
}

func (o wire) responses(_ request, r reply) {
	o.event("response.created", `"response":{"id":"resp_`+r.id+`"}`)
	if len(r.calls) == 0 {
		message := `"item":{"type":"message","id":"msg_` + r.id + `","role":"assistant","content":`
		o.event("response.output_item.added", message+`[]}`)
		o.event("response.output_text.delta", `"item_id":"msg_`+r.id+`","delta":`+quote(r.text))
		o.event("response.output_item.done", message+`[{"type":"output_text","text":`+quote(r.text)+`}]}`)
	}
	for i, c := range r.calls {
		kind := `"type":"function_call","arguments":`
		if c.freeform {
			kind = `"type":"custom_tool_call","input":`
		} else if c.tool.namespace != "" {
			kind = `"namespace":` + quote(c.tool.namespace) + "," + kind
		}
		o.event("response.output_item.done", fmt.Sprintf(`"item":{"call_id":"call_%s_%d","name":%q,%s%s}`, r.id, i, c.tool.Name, kind, quote(c.input)))
	}
	o.event("response.completed", `"response":{"id":"resp_`+r.id+`","usage":{"input_tokens":10,"output_tokens":5,"total_tokens":15}}`)
}

func (o wire) chat(req request, r reply) {
	message, stop := `{"role":"assistant","content":`+quote(r.text)+`}`, "stop"
	if len(r.calls) > 0 {
		var calls []string
		for i, c := range r.calls {
			calls = append(calls, fmt.Sprintf(`{"index":%d,"id":"call_%s_%[1]d","type":"function","function":{"name":%[3]q,"arguments":%s}}`, i, r.id, c.tool.Name, quote(c.input)))
		}
		message, stop = `{"role":"assistant","content":"","tool_calls":[`+strings.Join(calls, ",")+`]}`, "tool_calls"
	}
	body := fmt.Sprintf(`{"id":%q,"object":"chat.completion.chunk","created":1,"model":%s,`+
		`"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15},`+
		`"choices":[{"index":0,"delta":%s,"message":%[3]s,"finish_reason":%q}]}`, r.id, quote(req.Model), message, stop)
	if !req.Stream {
		o.whole(body)
		return
	}
	o.data(body)
	o.data("[DONE]")
}

func (o wire) gemini(req request, r reply) {
	var parts []string
	for _, c := range r.calls {
		parts = append(parts, fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, c.tool.Name, c.input))
	}
	if parts == nil {
		parts = []string{`{"text":` + quote(r.text) + `}`}
	}
	body := `{"candidates":[{"content":{"role":"model","parts":[` + strings.Join(parts, ",") + `]},"finishReason":"STOP"}],` +
		`"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5,"totalTokenCount":15}}`
	if req.Stream {
		o.data(body)
	} else {
		o.whole(body)
	}
}
