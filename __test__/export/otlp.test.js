'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const os = require('node:os')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, runJson } = require('../support/command.js')
const { host, said } = require('../support/host.js')
const { closeAndReread, event, observe, scratch, until, usage } = require('../support/observer.js')
const { configured, project } = require('../support/project.js')
const { receiver } = require('../support/receivers.js')
const { recordings } = require('../support/recordings.js')
const { pluck, total } = require('../support/values.js')

const CALLER = { trace: '0af7651916cd43dd8448eb211c80319c', span: 'b7ad6b7169203331' }
const TRACEPARENT = `00-${CALLER.trace}-${CALLER.span}-01`
const TOKENS = {
  inputTokens: 'input_tokens',
  outputTokens: 'output_tokens',
  cacheReadTokens: 'cache_read.input_tokens',
  cacheWriteTokens: 'cache_write.input_tokens',
}

/** Asserts one trace and one tree, and gives its root. */
function rootOf(spans) {
  const byId = new Map(spans.map((span) => [span.id, span]))
  assert.equal(byId.size, spans.length, 'ids are unique')
  assert.equal(new Set(spans.map((span) => span.trace)).size, 1)
  const roots = spans.filter((span) => !byId.has(span.parent))
  const operations = roots.map((span) => span.attributes['gen_ai.operation.name'])
  assert.deepEqual(operations, ['invoke_workflow'])
  for (const span of spans) {
    assert.match(`${span.trace} ${span.id}`, /^[0-9a-f]{32} [0-9a-f]{16}$/)
    assert.ok(span.start <= span.end)
    if (/^(chat|execute_tool) /.test(span.name)) assert.match(byId.get(span.parent).name, /^invoke_agent /)
  }
  return roots[0]
}

function assertTotals(spans, totals) {
  const sum = (attribute) => total(spans, (span) => span.attributes[attribute] ?? 0)
  for (const [field, name] of Object.entries(TOKENS)) {
    assert.equal(sum(`gen_ai.usage.${name}`), totals[field], field)
  }
  assert.ok(Math.abs(sum('squad.cost.usd') - totals.estimatedCost) < 1e-9)
}

async function exported(t, log, ...flags) {
  const server = await receiver(t)
  const result = await runJson(['export', log, '--otlp', server.url, ...flags])
  return { spans: server.spans(), points: server.points(), requests: server.requests, result }
}

const ofRecording = (t, name, ...flags) => exported(t, recordings.write(name), ...flags)
const byId = (spans) => spans.toSorted((a, b) => a.id.localeCompare(b.id))
const sumOf = (points, name) => total(points, (point) => (point.name === name ? point.value : 0))

for (const name of recordings.names) {
  test(`${name} is one tree, whose spans and metrics sum to its totals`, async (t) => {
    const log = recordings.write(name)
    const [{ spans, points, result }, { totals }] = await Promise.all([exported(t, log), summarize(log)])
    assert.equal(rootOf(spans).parent, undefined)
    assertTotals(spans, totals)
    for (const [field, metric] of Object.entries(TOKENS)) {
      assert.equal(sumOf(points, `gen_ai.client.inference.usage.${metric}`), totals[field])
    }
    assert.equal(sumOf(points, 'squad.calls'), totals.apiCalls)
    assert.ok(Math.abs(sumOf(points, 'squad.cost.usd') - totals.estimatedCost) < 1e-9)
    assert.deepEqual(result, {
      otlpSpans: { delivered: spans.length, undelivered: 0 },
      otlpMetrics: { delivered: points.length, undelivered: 0 },
    })
  })
}

test('a sub-agent hangs under the tool call that started it', async (t) => {
  const { spans } = await ofRecording(t, 'subagents')
  const subagents = spans.filter((span) => span.attributes['squad.subagent.id'])
  assert.ok(subagents.length > 1)
  for (const { parent } of subagents)
    assert.equal(spans.find(({ id }) => id === parent).name, 'execute_tool task')
})

test('compaction is a call, a failed call is an error, and unknown usage is not zero', async (t) => {
  const spanOf = async (name, matches) =>
    (await ofRecording(t, name)).spans.find(({ attributes }) => matches(attributes))
  const compaction = await spanOf('compaction', (has) => has['squad.compaction'])
  assert.ok(compaction.name.startsWith('chat ') && compaction.attributes['gen_ai.usage.input_tokens'] > 0)
  const failed = await spanOf('retries', (has) => has['error.type'] === '429')
  assert.deepEqual(failed.status, { code: 2, message: '429' })
  const { attributes } = await spanOf('no-usage', (has) => has['squad.usage_missing'])
  assert.deepEqual(
    [attributes['gen_ai.usage.input_tokens'], attributes['squad.cost.usd'], attributes['squad.cost.source']],
    [undefined, undefined, 'unavailable'],
  )
})

test("diagnostics and long waits are events of their agent's span", async (t) => {
  const log = recordings.write('stalls')
  const [{ spans }, { diagnostics }] = await Promise.all([exported(t, log), summarize(log)])
  const events = spans.flatMap((span) => span.events.map((each) => ({ ...each, on: span.name })))
  assert.deepEqual(
    events
      .filter(({ name }) => name === 'squad.diagnostic')
      .map((each) => `${each.on} ${each['squad.cause']}`)
      .toSorted(),
    diagnostics.map((each) => `invoke_agent ${each.subagentName ?? each.agentName} ${each.cause}`).toSorted(),
  )
  assert.ok(events.some((each) => each.name === 'squad.wait' && each['squad.duration_ms'] > 30_000))
})

test('a duration is in seconds, in the bucket that holds it', async (t) => {
  const { spans, points } = await ofRecording(t, 'slow-tools')
  const root = rootOf(spans)
  const point = points.find(({ name }) => name === 'gen_ai.invoke_workflow.duration')
  assert.deepEqual(
    [point.unit, point.count, point.value, point.temporality],
    ['s', '1', (root.end - root.start) / 1000, 2],
  )
  assert.equal(point.bucketCounts.length, point.explicitBounds.length + 1)
  assert.equal(
    point.bucketCounts.indexOf('1'),
    point.explicitBounds.findIndex((bound) => bound >= point.value),
  )
})

test('spans are sent while the batch runs, and its log gives the same ones later', async (t) => {
  const server = await receiver(t)
  const { observer, log, warnings } = observe(t, {
    export: { otlp: { url: server.url, traceparent: TRACEPARENT } },
  })
  recordings.feed('subagents', observer)
  await until(() => server.spans().length > 0)
  const summary = await closeAndReread(observer)
  const root = rootOf(server.spans())
  assert.deepEqual([root.name, root.trace, root.parent], ['invoke_workflow batch', CALLER.trace, CALLER.span])
  assertTotals(server.spans(), summary.totals)
  assert.deepEqual([warnings, summary.health.undeliveredOtlp], [[], 0])
  const bare = (spans) => byId(spans).map((span) => ({ ...span, resource: undefined }))
  assert.deepEqual(bare((await exported(t, log)).spans), bare(server.spans()))
})

test("batches that share a name, or a session and a caller's trace, share no span", async (t) => {
  const server = await receiver(t)
  for (const dir of [scratch(), scratch()]) {
    const { observer } = observe(t, { dir, export: { otlp: { url: server.url, traceparent: TRACEPARENT } } })
    observer.record('Ripley', 's', usage())
    await observer.startBatch('next')
    observer.record('Ripley', 's', usage())
    await observer.close()
  }
  assert.deepEqual([server.spans().length, new Set(server.spans().map(({ id }) => id)).size], [12, 12])
})

test('a reopened batch sends only its new spans, into the same tree', async (t) => {
  const server = await receiver(t)
  const dir = scratch()
  let summary
  for (const traceparent of [undefined, TRACEPARENT]) {
    const { observer } = observe(t, { dir, export: { otlp: { url: server.url, traceparent } } })
    observer.record('Ripley', 's', usage())
    summary = await observer.close()
  }
  rootOf(server.spans())
  assertTotals(server.spans(), summary.totals)
  assert.deepEqual([summary.totals.apiCalls, sumOf(server.points(), 'squad.calls')], [2, 2])
})

test('what a crash left open is closed and marked, by the command or by the next run', async (t) => {
  const server = await receiver(t)
  const crashed = host(async () => {
    const observer = createObserver({ batchId: 'batch' })
    observer.record('Ripley', 's', event('tool.execution_start', { toolCallId: 'c', toolName: 'bash' }))
    await observer.flush()
    process.kill(process.pid, 'SIGKILL')
  })
  await crashed.ended
  const marked = (spans) =>
    spans
      .filter((span) => span.attributes['squad.unfinished'] && span.status.code === 2)
      .map(({ name }) => name)
  const { spans } = await exported(t, crashed.log)
  assert.deepEqual(marked(spans), ['execute_tool bash', 'invoke_agent Ripley', 'invoke_workflow batch'])

  await observe(t, { dir: crashed.dir, export: { otlp: server.url } }).observer.close()
  assert.deepEqual(marked(server.spans()), ['execute_tool bash', 'invoke_agent Ripley'])
  assert.deepEqual(pluck(byId(server.spans()), 'id'), pluck(byId(spans), 'id'))
})

test('the command sends only what has ended of a live log, and says so', async (t) => {
  const server = await receiver(t)
  const { observer, log } = observe(t)
  observer.record('Ripley', 's', usage())
  await observer.flush()
  const { code, stderr } = await run(['export', log, '--otlp', server.url])
  assert.deepEqual([code, server.spans().map(({ name }) => name)], [0, ['chat gpt-4.1']])
  assert.match(stderr, /still being written/)
})

test('the resource names the machine, and the repository and branch of each session', async (t) => {
  const server = await receiver(t)
  const cwd = project({
    '.git/HEAD': 'ref: refs/heads/trunk\n',
    '.git/config': '[remote "origin"]\nurl = git@example.com:acme/shop.git\n',
  })
  const main = async (otlp) => {
    const observer = createObserver({ export: { otlp } })
    const context = { repository: 'acme/api', branch: 'fix' }
    observer.record('Dallas', 'd', event('session.start', { context }))
    observer.record('Ripley', 'r', usage())
    await observer.close()
  }
  await said(main, { cwd, argument: server.url })
  const places = ['Dallas', 'Ripley'].map((agent) => {
    const { resource } = server.spans().find(({ name }) => name === `invoke_agent ${agent}`)
    assert.equal(resource['host.name'].toLowerCase(), os.hostname().toLowerCase())
    return `${resource['vcs.repository.name']} ${resource['vcs.ref.head.name']}`
  })
  assert.deepEqual(places, ['acme/api fix', 'acme/shop trunk'])
})

test('the OTEL variables apply once OTLP is on, and delta metrics sum to the total', async (t) => {
  const server = await receiver(t)
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `${server.url}/base/`,
    OTEL_EXPORTER_OTLP_HEADERS: 'x-team=red%20one',
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: 'delta',
    OTEL_METRIC_EXPORT_INTERVAL: '1',
    OTEL_RESOURCE_ATTRIBUTES: 'team=red',
    OTEL_SERVICE_NAME: 'nightly',
    TRACEPARENT,
  }
  const main = async () => {
    const observer = createObserver({ export: { otlp: true } })
    for (let call = 0; call < 3; call++) {
      observer.record('Ripley', 's', usage())
      await observer.flush()
      block(5)
    }
    await observer.close()
  }
  await said(main, { env })
  const { resource, parent } = rootOf(server.spans())
  assert.deepEqual([resource['service.name'], resource.team, parent], ['nightly', 'red', CALLER.span])
  for (const { path: url, headers } of server.requests) {
    assert.match(url, /^\/base\/v1\/(traces|metrics)$/)
    assert.deepEqual(
      [headers['x-team'], headers['content-encoding'], headers['content-type']],
      ['red one', 'gzip', 'application/x-protobuf'],
    )
  }
  const calls = server.points().filter(({ name }) => name === 'squad.calls')
  assert.ok(calls.length > 1 && calls.every((point) => point.temporality === 1))
  assert.equal(sumOf(calls, 'squad.calls'), 3)
})

test('neither a variable nor the config file turns export on, and then no thread starts', async (t) => {
  const server = await receiver(t)
  const cwd = configured({ export: { otlp: server.url, webhook: server.url } })
  const main = async () => {
    const observer = createObserver().on('warning', () => {})
    observer.record('Ripley', 's', usage())
    await observer.flush()
    const tasks = process.platform === 'linux' ? fs.readdirSync('/proc/self/task') : []
    const nameOf = (task) => fs.promises.readFile(`/proc/self/task/${task}/comm`, 'utf8').catch(() => '')
    say((await Promise.all(tasks.map(nameOf))).filter((name) => /export|tokio/.test(name)))
    say((await observer.close()).warnings.map(({ code }) => code))
  }
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: server.url }
  assert.deepEqual([await said(main, { cwd, env }), server.requests], [[[], ['bad_config']], []])
})
