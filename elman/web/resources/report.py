"""`/admin/report`: the report on retention, as JSON, as CSV and as a page."""

from pydantic import Field

from elman.report.as_csv import as_csv
from elman.report.as_html import as_html
from elman.report.make import BadPeriod, make_report
from elman.report.shape import RetentionReport
from elman.tasks import off_loop
from elman.topics.errors import Invalid
from elman.web.context import RequestContext
from elman.web.http.models import Long, Model, Name
from elman.web.http.queues import Queue
from elman.web.http.route import Csv, Html, Route


class ReportQuery(Model):
    tenant: Name | None = None
    since: Long | None = Field(None, description="The start. By default it is 30 days before the end.")
    until: Long | None = Field(None, description="The end. By default it is now.")


async def get_report(context: RequestContext, params: ReportQuery) -> RetentionReport:
    observer = context.node.watcher.observer
    try:
        return await make_report(context.workspace, params.tenant, params.since, params.until, observer)
    except BadPeriod as error:
        raise Invalid(str(error)) from None


async def get_report_csv(context: RequestContext, params: ReportQuery) -> Csv:
    report = await get_report(context, params)
    return await off_loop(lambda: Csv(as_csv(report).encode()))


async def get_report_html(context: RequestContext, params: ReportQuery) -> Html:
    report = await get_report(context, params)
    return await off_loop(lambda: Html(as_html(report).encode()))


ROUTES = (
    Route(
        "GET", "/admin/report", get_report, "Whether records were kept within the bounds", queue=Queue.REPORTS
    ),
    Route("GET", "/admin/report.csv", get_report_csv, "The same, as CSV", queue=Queue.REPORTS),
    Route("GET", "/admin/report.html", get_report_html, "The same, as one page", queue=Queue.REPORTS),
)
