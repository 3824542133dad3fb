'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const { test } = require('node:test')
const { run } = require('../support/command.js')
const { event, observe, until, usage } = require('../support/observer.js')
const { receiver, udpReceiver } = require('../support/receivers.js')

const TEXTS = ['PROMPT', 'ARGUMENT', 'TOOL-ERROR', 'CALL-ERROR', 'SESSION-ERROR', 'FOLDER'].map(
  (text) => `hush-${text}`,
)

/** A batch with a diagnostic, a budget event and a failure, and text wherever a payload can have it. */
async function eventfulBatch(t, exportOptions) {
  const observed = observe(t, { export: exportOptions, slowAfterMs: 50, budget: { perBatchTokens: 1000 } })
  const record = (...args) => observed.observer.record('Ripley', 's', event(...args))
  const [prompt, command, toolError, callError, sessionError, cwd] = TEXTS
  record('session.start', { context: { cwd } })
  record('user.message', { content: prompt })
  record('assistant.usage', usage().data)
  record('tool.execution_start', { toolCallId: 'c', toolName: 'bash', arguments: { command } })
  await until(() => observed.diagnostics.some(({ cause }) => cause === 'tool'))
  record('tool.execution_complete', { toolCallId: 'c', success: false, error: { message: toolError } })
  record('model.call_failure', { statusCode: 500, errorMessage: callError })
  record('session.error', { message: sessionError })
  return { ...observed, summary: await observed.observer.close() }
}

const dataOf = (items, kind) => items.filter((item) => item.kind === kind).map(({ data }) => data)
const kindsOf = (items) => [...new Set(items.map(({ kind }) => kind))].toSorted()

test('a webhook gets each kind in batches, with its headers, and the same ids from the log', async (t) => {
  const [live, later] = [await receiver(t), await receiver(t)]
  const webhook = { url: `${live.url}/hook`, headers: new Headers({ 'X-Team': 'red' }) }
  const { log, summary, diagnostics } = await eventfulBatch(t, { webhook, content: true })
  const items = live.items()
  assert.deepEqual(kindsOf(items), ['budget', 'diagnostic', 'summary'])
  assert.ok(live.requests.length < items.length)
  assert.equal(new Set(items.map(({ id }) => id)).size, items.length)
  assert.deepEqual(dataOf(items, 'diagnostic'), diagnostics)
  assert.deepEqual([items.at(-1).batchId, items.at(-1).data], ['batch', summary])
  for (const { headers, body } of live.requests) {
    assert.deepEqual(
      [headers['x-team'], headers['content-type'], headers['idempotency-key']],
      ['red', 'application/json', JSON.parse(body).id],
    )
  }

  const flags = ['--webhook', `${later.url}/hook`, '--content', '--header', 'X-Team: blue']
  const { code, stdout } = await run(['export', log, ...flags])
  assert.deepEqual([code, stdout], [0, `Webhook: sent ${items.length} items.\n`])
  assert.deepEqual([later.items(), later.requests[0].headers['x-team']], [items, 'blue'])
})

test('a webhook gets only the kinds that were chosen', async (t) => {
  const [live, later] = [await receiver(t), await receiver(t)]
  const { log } = await eventfulBatch(t, { webhook: { url: `${live.url}/hook`, kinds: ['budget'] } })
  await run(['export', log, '--webhook', `${later.url}/hook`, '--kinds', 'summary,diagnostic'])
  assert.deepEqual([kindsOf(live.items()), kindsOf(later.items())], [['budget'], ['diagnostic', 'summary']])
})

test('text from payloads is sent only with the `content` option', async (t) => {
  for (const content of [undefined, true]) {
    const [server, udp] = [await receiver(t), await udpReceiver(t)]
    const { log, dir } = await eventfulBatch(t, {
      otlp: server.url,
      webhook: `${server.url}/hook`,
      statsd: udp.address,
      content,
    })
    await run(['export', log, '--otlp', server.url, '--webhook', `${server.url}/hook`])
    const sent = [...server.requests.map(({ body }) => body), ...udp.packets].join()
    assert.deepEqual(
      TEXTS.filter((text) => sent.includes(text)),
      content ? TEXTS : [],
    )
    if (content) continue
    assert.ok(!sent.includes(dir))
    const { data } = server.items().find((item) => item.data.cause === 'tool')
    assert.match(data.message, /^Ripley is held up by a tool/)
    assert.deepEqual([data.pendingTools[0].name, data.pendingTools[0].argument], ['bash', null])
    const { totals, agents } = server.items().at(-1).data
    assert.deepEqual(
      [totals.inputTokens, totals.costSource, agents[0].agentName, agents[0].status],
      [1000, 'estimated', 'Ripley', 'failed'],
    )
  }
})

test("a budget event is an event of the batch's span", async (t) => {
  const server = await receiver(t)
  await eventfulBatch(t, { otlp: server.url })
  const { events, status } = server.spans().at(-1)
  assert.deepEqual(
    [events.at(-1).name, events.at(-1)['squad.budget.level'], status.code],
    ['squad.budget', 'exceeded', 2],
  )
})

test("a receiver's credential is masked if an agent prints it", async (t) => {
  const server = await receiver(t)
  const [token, key] = ['lantern', 'meadow'].map((word) => `quiet-${word}-47`)
  const headers = { Authorization: `Bearer ${token}`, 'DD-API-KEY': key }
  const { observer, log } = observe(t, { export: { otlp: { url: server.url, headers } } })
  observer.record('Ripley', 's', event('assistant.message', { content: `I saw ${token} and ${key}` }))
  await observer.close()
  assert.match(fs.readFileSync(log, 'utf8'), /I saw \[redacted\] and \[redacted\]/)
})

test("emissions reach the webhook, live and from the log, and a build's milestones its trace", async (t) => {
  for (const content of [false, true]) {
    const [live, later] = [await receiver(t), await receiver(t)]
    const { observer, log } = observe(t, { export: { otlp: live.url, webhook: `${live.url}/hook`, content } })
    const heard = []
    observer.on('emission', (emission) => heard.push(emission))
    const [text] = TEXTS
    const feature = { category: 'style', description: text, steps: [text] }
    observer.publish({ type: 'build_lifecycle', event: 'build_started' })
    observer.publish({
      type: 'feature',
      event: 'feature_passed',
      featureId: 'f1',
      featureIndex: 1,
      totalFeatures: 2,
      feature,
    })
    observer.publish({ type: 'error', severity: 'error', error: { message: text }, metadata: { name: text } })
    observer.publish({ type: 'build_lifecycle', event: 'build_failed', metadata: { reason: text } })
    await observer.close()
    await run(['export', log, '--webhook', `${later.url}/hook`, ...(content ? ['--content'] : [])])

    const sent = dataOf(live.items(), 'emission')
    assert.deepEqual([sent.length, sent.map(({ id }) => id)], [4, heard.map(({ id }) => id)])
    assert.deepEqual(later.items(), live.items())
    assert.equal(
      live.requests.some(({ body }) => body.includes(text)),
      content,
    )
    if (content) assert.deepEqual(sent, heard)
    const steps = live.spans()[0].events.map((each) => each['squad.build.event'])
    assert.deepEqual(steps.toSorted(), ['build_failed', 'build_started', 'feature_passed'])
  }
})
