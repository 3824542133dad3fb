'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const net = require('node:net')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, start } = require('../support/command.js')
const { logFile } = require('../support/logs.js')
const { onLinux, onUnix } = require('../support/needs.js')
const { closeAndReread, observe, readLog, scratch, until, usage } = require('../support/observer.js')
const { project } = require('../support/project.js')
const {
  ONLY_TRACES,
  certificate,
  freePort,
  hang,
  partialSuccess,
  receiver,
} = require('../support/receivers.js')
const { recordings } = require('../support/recordings.js')
const { pluck } = require('../support/values.js')

const SECRET = ['opal', 'heron', 93].join('-')
const distinct = (requests) => new Set(requests.map(({ body }) => body.toString('hex'))).size
const reply = (status, headers, body) => (_request, response) => response.writeHead(status, headers).end(body)
/** Gives each answer once, and then accepts. */
const inTurn =
  (...answers) =>
  (request, response) =>
    answers.shift()?.(request, response)

const CREDITS = recordings.write('credits')
const send = (flags, env = ONLY_TRACES) => run(['export', CREDITS, ...flags], { env })

/** An observer that has recorded one call. That makes three spans: the call, its agent and the batch. */
function oneCall(t, exportOptions) {
  const observed = observe(t, { export: exportOptions })
  observed.observer.record('Ripley', 's', usage())
  return observed
}

// Several of these wait until the exporter gives up, which takes it 3 to 5 seconds. So they wait side by side.
describe('a receiver that fails', { concurrency: true }, () => {
  test('for a while gets the same request again, and nothing is lost', async (t) => {
    const reset = (_request, response) => response.socket.destroy()
    for (const answers of [[reply(429), reply(502)], [reply(503), reply(504)], [reset]]) {
      const server = await receiver(t, inTurn(...answers))
      const { observer, warnings } = oneCall(t, { otlp: { url: server.url, metrics: false } })
      await until(() => server.spans().length > 0)
      assert.equal(distinct(server.requests), 1)
      const { health } = await observer.close()
      assert.deepEqual([server.spans().length, health.undeliveredOtlp, warnings], [3, 0, []])
    }
  })

  test('is left alone for as long as it asks, and knows a repeat by its id', async (t) => {
    const asking = await receiver(t, inTurn(reply(503, { 'retry-after': '50' })))
    // This one names no time, and fails only after the first has. So its retries show when the first would have had one.
    const failing = async (request, response) => {
      await until(() => asking.requests.length > 0)
      return reply(503)(request, response)
    }
    const other = await receiver(t, inTurn(failing, failing))
    const flags = ['--webhook', `${asking.url}/hook`, '--otlp', other.url]
    const { child, ended } = start(['export', CREDITS, ...flags], { env: ONLY_TRACES })
    t.after(() => child.kill('SIGKILL') && ended)
    await until(() => other.spans().length > 0)
    assert.equal(asking.requests.length, 1)

    const server = await receiver(t, inTurn(reply(503, { 'retry-after': '1' })))
    assert.equal((await send(['--webhook', `${server.url}/hook`])).code, 0)
    const [first, second] = server.requests
    assert.equal(first.headers['idempotency-key'], second.headers['idempotency-key'])
  })

  test('by not answering in time is tried again', async (t) => {
    const server = await receiver(t, inTurn(hang))
    oneCall(t, { otlp: { url: server.url, metrics: false, timeoutMs: 300 } })
    await until(() => server.spans().length > 0)
  })

  for (const [why, answer, all] of [
    ['answered 400', reply(400, {}, SECRET), 3],
    ['answered 500', reply(500), 3],
    ['answered with a web page', reply(200, { 'content-type': 'text/html' }, '<p>'), 3],
    ['rejected part', reply(200, {}, partialSuccess(1))],
  ]) {
    test(`and has ${why} is not asked again, and the log's last record has the count`, async (t) => {
      const server = await receiver(t, answer)
      const { observer, log, warnings } = oneCall(t, { otlp: { url: server.url, metrics: false } })
      const summary = await closeAndReread(observer)
      const undelivered = all ?? server.requests.length
      assert.equal(distinct(server.requests), server.requests.length)
      assert.equal(summary.health.undeliveredOtlp, undelivered)
      assert.deepEqual(pluck(warnings, 'code'), ['export_failed'])
      assert.ok(warnings[0].message.includes(why))
      assert.equal(readLog(log).at(-1).data.losses.undeliveredOtlp, undelivered)
      assert.deepEqual(JSON.parse(fs.readFileSync(summary.summaryPath)), summary)
      assert.ok(!fs.readFileSync(log, 'utf8').includes(SECRET))
    })
  }

  test('again and again is warned of once, and counted as it goes', async (t) => {
    const server = await receiver(t, reply(400))
    const { observer, warnings } = oneCall(t, { otlp: server.url })
    await until(() => observer.snapshot().health.undeliveredOtlp === 1)
    observer.record('Ripley', 's', usage())
    await until(() => observer.snapshot().health.undeliveredOtlp === 2)
    await observer.close()
    assert.equal(warnings.length, 1)
  })

  test('with nonsense, or an answer without end, holds nothing up', async (t) => {
    const endless = (_request, response) => {
      const pour = () => response.write(Buffer.alloc(1 << 16, 0xff), (error) => error || setImmediate(pour))
      pour()
      return true
    }
    const nonsense = (_request, response) => response.socket.end('\0\x01 nonsense\r\n\r\n')
    assert.equal((await send(['--otlp', (await receiver(t, endless)).url])).code, 0)
    const { code, stderr } = await send(['--otlp', (await receiver(t, nonsense)).url])
    assert.deepEqual([code, /gave no valid answer/.test(stderr)], [1, true])
  })

  test('by being down has its credentials shown in no message and no log', async (t) => {
    const url = `http://user:${SECRET}@127.0.0.1:${await freePort('tcp')}/${SECRET}?key=${SECRET}`
    const { observer, log, warnings } = oneCall(t, {
      otlp: url,
      webhook: { url, headers: { 'x-key': SECRET } },
    })
    const [summary, command] = await Promise.all([
      observer.close(),
      send(['--otlp', url, '--webhook', url], {}),
    ])
    assert.deepEqual(
      [summary.health.undeliveredOtlp > 3, summary.health.undeliveredWebhook, warnings.length],
      [true, 1, 2],
    )
    assert.deepEqual(
      [command.code, command.stdout, command.stderr.match(/can't be reached/g).length],
      [1, '', 3],
    )
    assert.ok(![command.stderr, JSON.stringify(warnings), fs.readFileSync(log)].join().includes(SECRET))
  })

  test('by hanging holds up neither the next batch nor another receiver', async (t) => {
    const [stuck, sound] = [await receiver(t, hang), await receiver(t)]
    const otlp = { url: stuck.url, metrics: false, timeoutMs: 3_600_000 }
    const { observer, dir } = oneCall(t, { otlp, webhook: `${sound.url}/hook` })
    const first = await observer.startBatch('next')
    observer.record('Ripley', 's', usage())
    const second = await observer.close()
    assert.deepEqual(
      [first.health.undeliveredOtlp, second.health.undeliveredOtlp, second.totals.apiCalls],
      [0, 6, 1],
    )
    assert.deepEqual(pluck(sound.items(), 'batchId'), ['batch', 'next'])
    assert.deepEqual(await summarize(path.join(dir, 'next.jsonl')), second)
  })

  test('by hanging does not keep the command from ending on Ctrl-C', onUnix, async (t) => {
    const server = await receiver(t, hang)
    const env = { OTEL_EXPORTER_OTLP_TIMEOUT: '0' }
    const { child, ended } = start(['export', CREDITS, '--otlp', server.url], { env })
    await until(() => server.requests.length > 0)
    child.kill('SIGINT')
    assert.notEqual((await ended).code, 0)
  })
})

test('the command loses nothing of a log that is larger than its queue', async (t) => {
  // Long names make large spans, so fewer of them fill the queue's 16 MB.
  const [agent, session, model] = ['a', 's', 'm'].map((letter) => letter.repeat(500))
  const log = logFile(
    Array.from({ length: 13_000 }, () => ['assistant.usage', usage({ model }).data, { agent, session }]),
  )
  let bytes = 0
  const server = await receiver(t, ({ body }) => void (bytes += body.length))
  const { code, stdout } = await run(['export', log, '--otlp', server.url], { env: ONLY_TRACES })
  assert.deepEqual([code, stdout, bytes > 16 << 20], [0, 'OTLP: sent 13,002 spans.\n', true])
})

test('a redirect is not followed', async (t) => {
  const elsewhere = await receiver(t)
  for (const status of [302, 307]) {
    const server = await receiver(t, reply(status, { location: elsewhere.url }))
    const { code, stderr } = await send(['--webhook', server.url, '--header', `x-key: ${SECRET}`])
    assert.deepEqual([code, /redirects are not followed/.test(stderr), elsewhere.requests], [1, true, []])
  }
})

test("a URL's user and password are sent as basic authentication", async (t) => {
  const server = await receiver(t)
  await send(['--otlp', server.url.replace('//', `//user:${SECRET}@`)])
  assert.equal(server.requests[0].headers.authorization, `Basic ${btoa(`user:${SECRET}`)}`)
})

test('a bad flag is wrong usage, named but not repeated', async (t) => {
  const { url, requests } = await receiver(t)
  for (const [flag, ...flags] of [
    ['--otlp', '--otlp', SECRET],
    ['--statsd', '--statsd', SECRET],
    ['--traceparent', '--otlp', url, '--traceparent', SECRET],
    ['--kinds', '--webhook', url, '--kinds', 'spans'],
    ['--header', '--webhook', url, '--header', SECRET],
    ['--header', '--webhook', url, '--otlp', url, '--header', `a: ${SECRET}`],
  ]) {
    const { code, stderr } = await send(flags)
    assert.ok(code === 2 && stderr.startsWith(`squad-observe: ${flag}`) && !stderr.includes(SECRET), stderr)
  }
  assert.deepEqual(requests, [])
})

test('the proxy of the environment is used, unless NO_PROXY names the host', async (t) => {
  const [proxy, server] = [await receiver(t), await receiver(t)]
  await send(['--otlp', server.url], { ...ONLY_TRACES, HTTP_PROXY: proxy.url })
  assert.deepEqual([proxy.requests.splice(0)[0].path, server.requests], [`${server.url}/v1/traces`, []])
  await send(['--otlp', server.url], { ...ONLY_TRACES, HTTP_PROXY: proxy.url, NO_PROXY: '127.0.0.1' })
  assert.deepEqual([proxy.requests, server.requests[0].path], [[], '/v1/traces'])
})

// Other systems keep their certificates in a store that a test must not change.
describe('HTTPS', onLinux, () => {
  const trusting = (pem) => {
    const file = path.join(project({ 'roots.pem': pem }), 'roots.pem')
    return { ...ONLY_TRACES, SSL_CERT_FILE: file, SSL_CERT_DIR: scratch() }
  }

  test('reaches only a receiver that the system trusts', async (t) => {
    const tls = certificate()
    const server = await receiver(t, undefined, tls)
    const { code, stderr } = await send(['--otlp', server.url], trusting(certificate().cert))
    assert.deepEqual([code, /invalid peer certificate/.test(stderr), server.requests], [1, true, []])
    assert.equal((await send(['--otlp', server.url], trusting(tls.cert))).code, 0)
    assert.ok(server.spans().length > 0)
  })

  test('goes through a proxy by a tunnel', async (t) => {
    const tls = certificate()
    const [proxy, server] = [await receiver(t), await receiver(t, undefined, tls)]
    const tunnels = []
    proxy.server.on('connect', (request, client) => {
      tunnels.push(`https://${request.url}`)
      const onward = net.connect(server.server.address().port, '127.0.0.1')
      client.write('HTTP/1.1 200 OK\r\n\r\n')
      client.on('error', () => onward.destroy()).pipe(onward)
      onward.on('error', () => client.destroy()).pipe(client)
    })
    const { code } = await send(['--otlp', server.url], { ...trusting(tls.cert), HTTPS_PROXY: proxy.url })
    assert.deepEqual([code, tunnels[0], server.requests[0].path], [0, server.url, '/v1/traces'])
  })

  test('is not needed for plain HTTP on a system without certificates', async (t) => {
    assert.equal((await send(['--otlp', (await receiver(t)).url], trusting(''))).code, 0)
  })
})
