// Package wire holds the requests and answers of the API, which a node and its clients share.
// It imports no server code. The JSON names of its types are part of the released API.
package wire
