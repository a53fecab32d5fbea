package yokeui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yoke/yoke/internal/words"
)

//go:embed templates static
var files embed.FS

// templates has, for each page's name, that page with the layout and the parts that pages share.
var templates = sync.OnceValue(func() map[string]*template.Template {
	functions := template.FuncMap{
		"link": link, "asset": assetLink, "number": number, "rate": rate, "brief": words.Brief, "ago": ago, "clock": clock, "clip": clip,
	}
	shared := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	pages := map[string]*template.Template{}
	for _, name := range []string{"overview", "summary", "jobs", "failures", "workers", "groups", "schedulers", "job", "change", "error"} {
		pages[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return pages
})

// A frame is what the layout gets.
type frame struct {
	Title, View string
	// Queue is nil on a page that is not a queue's.
	Queue     *queueHeader
	CanChange bool
	// Notice says what the change that has led here did.
	Notice  string
	Content any
}

// Link is request.link for templates.
func (f frame) Link(view string, more ...string) string {
	return queueLink(f.Queue.Queue, view, more...)
}

func (r *request) render(name, title string, content any) error {
	r.renderStatus(http.StatusOK, name, title, content)
	return nil
}

func (r *request) renderStatus(status int, name, title string, content any) {
	var page bytes.Buffer
	f := frame{Title: title, View: name, Queue: r.header, CanChange: r.cfg.AllowChanges, Notice: noticeOf(r.params), Content: content}
	if err := templates()[name].Execute(&page, f); err != nil {
		r.logger.Error("yokeui: a page cannot be made", "page", name, "error", err)
		http.Error(r.w, "The page cannot be made.", http.StatusInternalServerError)
		return
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(status)
	_, _ = page.WriteTo(r.w) // The client has gone.
}

var assetTypes = map[string]string{"app.css": "text/css; charset=utf-8", "app.js": "text/javascript; charset=utf-8", "icon.svg": "image/svg+xml"}

func readAsset(name string) []byte {
	content, _ := files.ReadFile(path.Join("static", name)) // Each of assetTypes is embedded.
	return content
}

// assetVersion changes with any asset, so that browsers may keep them for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.Sum256(bytes.Join([][]byte{readAsset("app.css"), readAsset("app.js"), readAsset("icon.svg")}, nil))
	return fmt.Sprintf("%x", sum[:6])
})

func assetLink(name string) string { return link("asset", name, "v", assetVersion()) }

func serveAsset(w http.ResponseWriter, name string) {
	contentType, ok := assetTypes[name]
	if !ok {
		http.Error(w, "There is no such file.", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	_, _ = w.Write(readAsset(name)) // The client has gone.
}

// number puts commas between the thousands.
func number(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && n > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// rate has a decimal only where that matters.
func rate(perSecond float64) string {
	switch {
	case perSecond == 0:
		return "0"
	case perSecond < 0.1:
		return "<0.1"
	case perSecond < 10:
		return fmt.Sprintf("%.1f", perSecond)
	}
	return number(int(perSecond + 0.5))
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since.Abs() < time.Second:
		return "just now"
	case since < 0:
		return "in " + words.Brief(-since)
	default:
		return words.Brief(since) + " ago"
	}
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000 UTC") }

// clip keeps at most n bytes of a text, which may be of any length.
func clip(n int, text string) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "…"
}

func byteSize(n int) string {
	switch {
	case n < 1000:
		return fmt.Sprintf("%d B", n)
	case n < 1000_000:
		return fmt.Sprintf("%.1f KB", float64(n)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(n)/1e6)
}
