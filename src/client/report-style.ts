/** The report page's style sheet. Blue against orange-red reads for the colour-blind too. */
export const STYLE = `
:root { color-scheme: light; --page: #fff; --panel: #f5f6f8; --ink: #1b2028; --faint: #5a6472; --rule: #dde1e7;
  --succeeded: #2472b8; --failed: #cf4420; --killed: #7d5ba6; --running: #1a8a6a; --queued: #d9a620; --waiting: #c3c9d2 }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; --page: #14171c; --panel: #1e232b; --ink: #e6e9ee; --faint: #9aa4b2; --rule: #323a46;
    --succeeded: #5aa5e8; --failed: #f57a55; --killed: #ad8fd6; --running: #45c29e; --waiting: #4a5462 }
}
* { box-sizing: border-box; print-color-adjust: exact }
body { max-width: 58rem; margin: 0 auto; padding: 2rem 1rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1, h3, p, dd, td:first-child { overflow-wrap: anywhere }
h1 { margin: 0; font-size: 1.8rem; line-height: 1.25 }
h2 { margin: 2.4rem 0 0; font-size: 1.15rem; break-after: avoid }
h3 { margin: 0; font-size: 1rem }
p { margin: .25rem 0 .75rem }
h2 + p, header p, footer, dt, th, small { color: var(--faint) }
footer { margin-top: 2.5rem; font-size: .85rem }
code, pre { font: .85rem/1.45 ui-monospace, monospace; white-space: pre-wrap; margin: 0 }
.succeeded { --tone: var(--succeeded) } .failed { --tone: var(--failed) } .killed { --tone: var(--killed) }
.running { --tone: var(--running) } .queued, .paused { --tone: var(--queued) } .waiting { --tone: var(--waiting) }
rect { fill: var(--tone) }
.state { padding: .1rem .65rem; border: 2px solid var(--tone); border-radius: 1rem; font-size: .9rem;
  vertical-align: middle; white-space: nowrap }
.tiles { display: flex; flex-wrap: wrap; gap: .6rem; margin: 1.25rem 0 }
.tiles div, article, .note { padding: .7rem .9rem; border-radius: .4rem; background: var(--panel) }
.tiles div { flex: 1 1 8.5rem }
.tiles dd { font-size: 1.3rem; font-weight: 600 }
dd { margin: 0 }
.bar { display: block; width: 100%; height: .8rem; border-radius: .2rem }
.legend { display: flex; flex-wrap: wrap; gap: .1rem 1.2rem; margin: .5rem 0 1rem; padding: 0; list-style: none }
.legend li::before { content: ""; display: inline-block; width: .7em; height: .7em; margin-right: .4em;
  border-radius: .15em; background: var(--tone) }
.chart { padding: .6rem 1.3rem 1.9rem 2.9rem }
.chart > svg { display: block; width: 100%; height: 13rem }
.chart svg { overflow: visible }
text { fill: var(--faint); font-size: .78rem }
.grid { stroke: var(--rule) }
.area { fill: var(--succeeded); opacity: .14 }
.curve { fill: none; stroke: var(--succeeded); stroke-width: 2; vector-effect: non-scaling-stroke }
table { width: 100%; border-collapse: collapse }
th, td { padding: .4rem 0 .4rem .9rem; border-bottom: 1px solid var(--rule); text-align: right }
th { font-size: .85rem; font-weight: 500 }
tr > :first-child { padding-left: 0; text-align: left }
.share { width: 32% }
article { margin: .6rem 0; border-left: 3px solid var(--failed) }
article dl { display: grid; grid-template-columns: 3.6rem minmax(0, 1fr); gap: .25rem .5rem; margin: 0; align-items: baseline }
article, tr, .whole { break-inside: avoid }
@media (max-width: 36rem) {
  .share { display: none } table { font-size: .85rem } article dl { display: block } article dt { margin-top: .4rem }
}
@media print { body { padding: 0; font-size: 10pt } }
`;
