'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { createObserver } = require('squad-observe')
const { host, said } = require('../support/host.js')
const { assertRefused, observe, readLog, scratch, usage } = require('../support/observer.js')
const { project } = require('../support/project.js')

describe('a bad option throws, naming it', () => {
  const cases = [
    [{ capture: 'everything' }, /`capture`.*`metadata`, `standard`, `full`/],
    [{ slowAfterMs: -1 }, /`slowAfterMs`.*not -1/],
    [{ slowAfterMs: NaN }, /`slowAfterMs`.*NaN/],
    [{ slowAfter: 5 }, /`slowAfter`.*`slowAfterMs`/],
    [{ dir: 5 }, /`dir`/],
    [{ dir: '' }, /`dir`/],
    [{ dir() {} }, /`dir`/],
    [{ enabled: 'no' }, /`enabled`/],
    [{ rates: { m: { input: 1 } } }, /`rates\.m`.*`output`/],
    [{ rates: { m: { input: -1, output: 1 } } }, /`rates\.m\.input`/],
    [{ rates: { m: 3 } }, /`rates\.m`.*`input` and `output`/],
    [{ redact: ['ok', '('] }, /`redact\[1\]`/],
    [{ retention: { deleteAfter: 30 } }, /`retention\.deleteAfter`.*unit/],
    ...['../up', 'a/b', 'a\\b', 'CON', 'nul.txt', 'a:b', 'end.', '', '..'].map((batchId) => [
      { batchId },
      /`batchId`/,
    ]),
  ]
  for (const [options, message] of cases) {
    test(require('node:util').inspect(options), () => {
      const dir = path.join(scratch(), 'logs')
      assertRefused({ enabled: true, dir, ...options }, message)
      assert.equal(fs.existsSync(dir), false)
    })
  }
})

test('a bad id for the next batch is refused, and this batch goes on', async (t) => {
  const { observer } = observe(t)
  await assert.rejects(observer.startBatch('../up'), { name: 'TypeError', message: /batch id/ })
  assert.equal((await observer.close()).batchId, 'batch')
})

describe('.squad/config.json', () => {
  const RATES = {
    observe: { rates: { ours: { input: 0.01, output: 0.1 } } },
    team: 'other keys are not ours',
  }

  /** Runs one call of the model `ours` in a project with this config file. */
  async function withConfig(content, { options = {}, env } = {}) {
    const cwd = project({ '.squad/config.json': content })
    const main = async (given) => {
      const heard = []
      const observer = createObserver(given).on('warning', (warning) => heard.push(warning))
      observer.record('Ripley', 's', usage({ model: 'ours' }))
      say({ ...(await observer.close()), heard })
    }
    const [{ totals, logPath, heard }] = await said(main, { cwd, env, argument: options })
    const warnings = heard.filter(({ code }) => code === 'bad_config').map(({ message }) => message)
    return { cwd, warnings, cost: totals.estimatedCost, logPath, header: readLog(logPath)[0].data }
  }

  const text = JSON.stringify(RATES, null, 2).replaceAll('\n', '\r\n')
  const encodings = {
    'UTF-8': text,
    'UTF-8 with a BOM': `\ufeff${text}`,
    'UTF-16LE': Buffer.from(`\ufeff${text}`, 'utf16le'),
    'UTF-16BE without a BOM': Buffer.from(text, 'utf16le').swap16(),
  }
  for (const [name, content] of Object.entries(encodings)) {
    test(`gives its rates when saved as ${name}`, async () => {
      const { cost, warnings } = await withConfig(content)
      assert.deepEqual([cost, warnings], [0.02, []])
    })
  }

  test('that is broken gives a warning with the file and the place', async () => {
    const { cost, warnings } = await withConfig('{\n  "observe": { rates }\n}')
    assert.equal(cost, null)
    assert.match(warnings.join(), /config\.json: .*line 2 column 16/)
  })

  test('loses only the key that is bad', async () => {
    const { cost, warnings } = await withConfig({
      observe: { ...RATES.observe, slowAfterMs: 'soon', redact: ['('] },
    })
    assert.equal(cost, 0.02)
    assert.match(warnings.join('\n'), /config\.json: .*`slowAfterMs`.*\n.*config\.json: .*redact\[0\]/)
  })

  test('takes a slip in `capture` for the most private level', async () => {
    const { header, warnings } = await withConfig({ observe: { capture: 'metdata' } })
    assert.equal(header.capture, 'metadata')
    assert.match(warnings.join(), /`capture`.*metdata.*`metadata` is used/)
  })

  test("can't move the log, send it anywhere or lessen its privacy", async () => {
    const elsewhere = scratch()
    const observeKey = {
      dir: elsewhere,
      batchId: 'theirs',
      capture: 'full',
      export: { webhook: 'http://127.0.0.1:1/' },
    }
    const { cwd, logPath, header, warnings } = await withConfig({ observe: observeKey })
    assert.deepEqual([path.dirname(logPath), header.capture], [path.join(cwd, '.squad', 'logs'), 'standard'])
    assert.deepEqual([warnings.length, fs.readdirSync(elsewhere)], [4, []])
  })

  test('yields to the environment, which yields to options', async () => {
    const config = { observe: { ...RATES.observe, capture: 'metadata', slowAfterMs: 1000 } }
    const env = { SQUAD_OBSERVE_CAPTURE: 'full', SQUAD_OBSERVE_DIR: 'from-env' }
    const options = {
      capture: 'standard',
      slowAfterMs: 2000,
      dir: 'from-options',
      rates: { ours: { input: 1, output: 0 } },
    }
    const settings = ({ header, logPath, cost }) => [
      header.capture,
      header.slowAfterMs,
      path.basename(path.dirname(logPath)),
      cost,
    ]
    assert.deepEqual(settings(await withConfig(config)), ['metadata', 1000, 'logs', 0.02])
    assert.deepEqual(settings(await withConfig(config, { env })), ['full', 1000, 'from-env', 0.02])
    const withAll = await withConfig(config, { env, options })
    assert.deepEqual(settings(withAll), ['standard', 2000, 'from-options', 1])
  })
})

for (const [how, options, env] of [
  ['enabled: false', { enabled: false }],
  ['SQUAD_OBSERVE=0', {}, { SQUAD_OBSERVE: '0' }],
]) {
  test(`with ${how} there is no handler, file or native load, and every call works`, async () => {
    const main = async (given) => {
      const observer = createObserver({ ...given, display: true }).on('snapshot', () => say('snapshot'))
      const session = { sessionId: 's', on: () => say('subscribed') }
      const client = observer.wrap({ createSession: async (config) => (say(config), session) })
      await client.createSession({ agentName: 'Ripley', model: 'm' })
      observer.attach(session, 'Ripley')()
      observer.record('Ripley', 's', usage())
      await observer.flush()
      await observer.startBatch()
      const { totals } = await observer.close()
      const binaries = Object.keys(require.cache).filter((file) => file.endsWith('.node'))
      say([
        observer.enabled,
        observer.snapshot().agents,
        totals.estimatedCost,
        binaries,
        process.listenerCount('exit'),
      ])
    }
    const run = host(main, { argument: options, env })
    assert.deepEqual(await run.ended, {
      code: 0,
      signal: null,
      stderr: '',
      said: [{ model: 'm' }, [false, [], null, [], 0]],
    })
    assert.deepEqual(fs.readdirSync(run.cwd), [])
  })
}
