// Go's httputil.ReverseProxy, for `run`: reverse_proxy go|pooled BACKEND_URL PREFIX.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
)

// Without a pool, as in kcp's front proxy, each reply allocates 32 KiB to be copied through.
type buffers struct{ sync.Pool }

type buffer = [32 * 1024]byte

func (b *buffers) Get() []byte     { return b.Pool.Get().(*buffer)[:] }
func (b *buffers) Put(used []byte) { b.Pool.Put((*buffer)(used)) }

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: reverse_proxy go|pooled BACKEND_URL PREFIX")
	}
	backend, err := url.Parse(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	prefix := os.Args[3]
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.Host, out.URL.Scheme, out.URL.Host = "", backend.Scheme, backend.Host
			out.URL.Path = strings.TrimPrefix(out.URL.Path, prefix)
		},
		// By default it keeps two idle connections, and would dial for most requests.
		Transport: &http.Transport{MaxIdleConnsPerHost: 1024},
	}
	if os.Args[1] == "pooled" {
		proxy.BufferPool = &buffers{sync.Pool{New: func() any { return new(buffer) }}}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	if dir := os.Getenv("TLS_DIR"); dir != "" {
		fmt.Printf("ready: https://%s\n", listener.Addr())
		log.Fatal(http.ServeTLS(listener, proxy, dir+"/tls.crt", dir+"/tls.key"))
	}
	fmt.Printf("ready: http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, proxy))
}
