package handlers

import (
	"maps"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/store/exports"
	"github.com/countersign-desk/countersign/views"
)

// Exports offers to export the filter in the address, or else a chain of custody, and lists recent exports.
func (p *Pages) Exports(c echo.Context) error {
	form := views.Form{Values: export.Tidy(c.QueryParams())}
	if _, err := export.ParseSelection(form.Values); err != nil {
		form.Err = fault.From(err)
		return p.showExports(c, http.StatusBadRequest, form)
	}
	return p.showExports(c, http.StatusOK, form)
}

func (p *Pages) showExports(c echo.Context, status int, form views.Form) error {
	exports, err := p.Store.Exports.Exports(c.Request().Context())
	if err != nil {
		return err
	}
	return render(c, status, views.Exports(form, exports))
}

// StartExport starts an export of the posted filter.
func (p *Pages) StartExport(c echo.Context) error {
	filter := maps.Clone(c.Request().PostForm)
	format := filter.Get("format")
	filter.Del("format")
	id, err := p.Store.Exports.StartExport(c.Request().Context(), person(c).Actor(), exports.NewExport{Format: format, Filter: filter})
	if form, refused := refusedForm(c, err); refused {
		return p.showExports(c, form.Err.Status, form)
	} else if err != nil {
		return err
	}
	return redirect(c, "/compliance/exports/"+id, "")
}

// Export shows one export's progress, and then offers its file.
func (p *Pages) Export(c echo.Context) error {
	e, err := p.Store.Exports.Export(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, views.Export(e))
}
