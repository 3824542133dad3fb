'use strict'

const assert = require('node:assert/strict')
const { spawn } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { createInterface } = require('node:readline')
const { test } = require('node:test')
const { summarize } = require('squad-observe')
const { assertFails, runJson } = require('../support/command.js')
const { onUnix } = require('../support/needs.js')
const { event, observe, scratch, until, usage } = require('../support/observer.js')
const { freePort, udpReceiver } = require('../support/receivers.js')
const { recordings } = require('../support/recordings.js')
const { total } = require('../support/values.js')

/** The real server, with a backend that prints each flush. */
async function statsd(t) {
  const cwd = scratch()
  const write = (name, text) => (fs.writeFileSync(path.join(cwd, name), text), path.join(cwd, name))
  const backend = write(
    'backend.js',
    `exports.init = (_time, _config, events) =>
      events.on('flush', (_now, { counters, timers }) => console.log(JSON.stringify({ counters, timers })))`,
  )
  const [port, managementPort] = [await freePort('udp'), await freePort('tcp')]
  const config = {
    address: '127.0.0.1',
    port,
    mgmt_address: '127.0.0.1',
    mgmt_port: managementPort,
    flushInterval: 200,
    backends: [backend],
    automaticConfigReload: false,
  }
  // Node 23 removed the function that it logs with.
  const shim = write('shim.js', `require('node:util').log = () => {}`)
  const args = ['-r', shim, require.resolve('statsd/stats.js'), write('config.js', JSON.stringify(config))]
  const child = spawn(process.execPath, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] })
  t.after(() => child.kill('SIGKILL'))
  const flushes = []
  createInterface(child.stdout).on('line', (line) => flushes.push(JSON.parse(line)))
  await until(() => flushes.length > 0)
  const matching = (kind, pattern) =>
    flushes
      .flatMap((flush) => Object.entries(flush[kind]))
      .filter(([name]) => pattern.test(name))
      .flatMap(([, value]) => value)
  return {
    address: `127.0.0.1:${port}`,
    count: (pattern) => total(matching('counters', pattern), Number),
    times: (pattern) => matching('timers', pattern),
  }
}

for (const flags of [[], ['--statsd-tags']]) {
  test(`the real server counts a batch's totals from ${flags.length > 0 ? 'tagged' : 'plain'} lines`, async (t) => {
    const server = await statsd(t)
    const log = recordings.write('team')
    const { totals, agents } = await summarize(log)
    const result = await runJson(['export', log, '--statsd', server.address, ...flags])
    await until(() => server.count(/^statsd.metrics_received/) === result.statsd.delivered)
    assert.deepEqual(
      [/bad_lines/, /^squad.calls/, /^squad.tokens.input/, /^squad.tokens.output/].map(server.count),
      [0, totals.apiCalls, totals.inputTokens, totals.outputTokens],
    )
    assert.equal(
      server.count(new RegExp(`^squad.tokens.input.*${agents[0].agentName}`)),
      agents[0].inputTokens,
    )
    assert.ok(Math.abs(server.count(/^squad.cost_microusd/) - totals.estimatedCost * 1e6) < agents.length)
    assert.equal(server.times(/^squad.call.duration/).length, totals.apiCalls)
    assert.equal(
      server.times(/^squad.tool.duration/).length,
      total(agents, (agent) => agent.toolCalls),
    )
  })
}

for (const tags of [false, { env: 'ci|#x' }]) {
  test(`no name can forge a metric, ${tags ? 'with' : 'without'} tags`, async (t) => {
    const server = await udpReceiver(t)
    const { observer } = observe(t, { export: { statsd: { url: server.address, prefix: 'my.team', tags } } })
    const forgery = 'x:1|c\nforged:9|c|@0.1|#a:b,c.d;e=f'
    observer.record(forgery, 's', usage({ model: forgery }))
    observer.record(forgery, 's', event('tool.execution_start', { toolCallId: 'c', toolName: forgery }))
    await observer.close()
    await until(() => server.lines().some((line) => line.startsWith('my.team.tokens.output')))
    const shape = tags
      ? /^my\.team\.[a-z_.]+:\d+\|(c|ms)\|#((agent|model|tool|outcome):[\w.]+,)+env:ci__x$/
      : /^my\.team\.(calls|tokens\.\w+|\w+\.duration)(\.\w+){1,3}:\d+\|(c|ms)$/
    for (const line of server.lines()) assert.match(line, shape)
  })
}

test('packets fit the MTU, and names past the first hundred end up as `other` with nothing lost', async (t) => {
  const server = await udpReceiver(t)
  const { observer } = observe(t, { export: { statsd: { url: server.address, tags: true } } })
  for (let agent = 0; agent < 120; agent++) observer.record(`${agent}`.padEnd(200, 'é'), `s${agent}`, usage())
  await observer.close()
  const inputs = () => server.lines().filter((line) => line.startsWith('squad.tokens.input:'))
  await until(() => total(inputs(), (line) => Number(line.split(/[:|]/)[1])) === 120_000)
  const names = new Set(inputs().map((line) => line.match(/agent:([^,]+)/)[1]))
  assert.ok(names.size === 101 && names.has('other') && [...names].every((name) => name.length <= 64))
  const sizes = server.packets.map((packet) => Buffer.byteLength(packet))
  assert.ok(Math.max(...sizes) <= 1432 && Math.max(...sizes) > 1000)
})

test('a port on which nothing listens is a failure', onUnix, async () => {
  const address = `127.0.0.1:${await freePort('udp')}`
  const reason = /^squad-observe: StatsD: \d+ lines not delivered: .* can't be reached/
  await assertFails(['export', recordings.write('credits'), '--statsd', address], 1, reason)
})
