'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { createObserver, emissions, summarize } = require('squad-observe')
const {
  assertValid,
  everyCategory,
  featureFile,
  observeBuild,
  thought,
  validate,
} = require('../support/build.js')
const { runJson } = require('../support/command.js')
const { assertRefused, closeAndReread, usage } = require('../support/observer.js')
const { collect, pluck } = require('../support/values.js')

test('all twelve categories reach listeners as they were given, with an id, a time and the build', async (t) => {
  const { observer, heard, warnings } = observeBuild(t, {})
  const given = everyCategory('User profile page')
  for (const emission of given) observer.publish(emission)
  const summary = await closeAndReread(observer)

  assert.deepEqual(warnings, [])
  heard.forEach(assertValid)
  assert.deepEqual(
    heard,
    given.map((emission, at) => ({
      ...emission,
      id: `batch:${at + 1}`,
      buildId: 'batch',
      timestamp: new Date(heard[at].timestamp).toISOString(),
    })),
  )
  assert.deepEqual(summary.build.progress, { completed: 75, total: 200, percentComplete: 37.5 })
  assert.equal(summary.build.timing.estimatedRemaining, 8_100_000)
  assert.equal(summary.build.currentWork.featureId, 'feature-76')
})

test('the schema refuses what the engine refuses', () => {
  const head = { id: 'a', timestamp: '2027-01-01T00:00:00Z', buildId: 'b' }
  assert.ok(validate({ ...head, ...thought('a') }))
  for (const wrong of [{ type: 'mood' }, { category: 'dreaming' }, { summary: 7 }, { id: undefined }]) {
    assert.ok(!validate({ ...head, ...thought('a'), ...wrong }), JSON.stringify(wrong))
  }
})

test("a harness's own id, time and build stand, unless the id is taken", async (t) => {
  const { observer, of, warnings } = observeBuild(t, {})
  const own = { id: 'mine', timestamp: '2027-01-01T12:00:00+01:00', buildId: 'shop' }
  for (const more of [own, own, { id: 'batch:4' }, {}]) observer.publish(thought('a', more))
  const heard = await of('thinking')
  assert.deepEqual(heard[0], thought('a', own))
  assert.equal(new Set(heard.map(({ id }) => id)).size, 4)
  assert.deepEqual(pluck(warnings, 'code'), ['duplicate_emission_id'])
})

test('an invalid emission gives a warning that names the field, and makes no build', async (t) => {
  const { observer, heard, warnings } = observeBuild(t, {})
  observer.publish({ type: 'phase', phase: 'testing', sessionNumber: 'two' })
  observer.record('Coder', 's1', usage())
  assert.equal((await observer.close()).build, undefined)
  assert.deepEqual(heard, [])
  assert.equal(warnings[0].code, 'invalid_emission')
  assert.match(warnings[0].message, /`sessionNumber`.*"two"/)
})

test('no value makes publish throw, and what is usable of an odd one is kept', async (t) => {
  const { observer, of, warnings } = observeBuild(t, {})
  const { proxy, revoke } = Proxy.revocable({}, {})
  revoke()
  const refused = [undefined, null, 7, 'text', Symbol('s'), () => {}, [], proxy, new Error('e')]
  for (const value of refused) observer.publish(value)
  const cycle = {
    big: 1n,
    get broken() {
      throw new Error('no')
    },
  }
  cycle.self = cycle
  observer.publish(thought('odd \ud83d', { metadata: cycle, timestamp: new Date(0) }))
  observer.publish(thought('x'.repeat(20 << 20)))
  createObserver({ enabled: false }).publish(proxy)

  const [odd, long] = await of('thinking')
  assert.equal(warnings.filter(({ code }) => code === 'invalid_emission').length, refused.length)
  assert.deepEqual(odd.metadata, { big: 1, broken: '[unreadable]', self: '[circular]' })
  assert.equal(odd.timestamp, '1970-01-01T00:00:00.000Z')
  assert.ok(long.summary.length < 2000)
  await closeAndReread(observer)
})

for (const capture of ['standard', 'full', 'metadata']) {
  test(`under ${capture} capture, no private text reaches the log, and emissions stay valid`, async (t) => {
    const text = capture === 'metadata' ? 'Zanzibar' : ['ghp', 'aB3dE5fG7hI9'.repeat(3)].join('_')
    const { file } = featureFile()
    fs.writeFileSync(file, JSON.stringify([{ description: text, steps: [text] }]))
    const build = observeBuild(t, { capture, build: { featureList: file } })
    build.send('assistant.message', { content: text })
    build.call('create', { path: `/app/${text}.js`, file_text: text })
    build.shell(`npm test ${text}`, `${text}\n# pass 2\n# fail 1`, 1)
    build.shell(`git commit -m ${text}`, `[main 1a2b3c4] ${text}\n 1 file changed, 2 insertions(+)`)
    build.shell(`ls ${text}`, text, 2)
    for (const emission of everyCategory(text)) build.observer.publish(emission)

    assert.equal((await build.of('test'))[1].metadata.failed, 1)
    assert.equal((await build.of('git'))[0].metadata.commitHash, '1a2b3c4')
    const summary = await closeAndReread(build.observer)
    assert.deepEqual(build.warnings, [])
    assert.ok(!(fs.readFileSync(build.log, 'utf8') + JSON.stringify([summary, build.heard])).includes(text))
  })
}

test('an exported copy keeps the build and its figures, and none of its text', async (t) => {
  const list = featureFile()
  list.write(true, false)
  const { observer, log, dir } = observeBuild(t, { build: { featureList: list.file } })
  for (const emission of everyCategory('Zanzibar')) observer.publish(emission)
  const { build } = await observer.close()
  const copy = path.join(dir, 'copy.txt')
  await runJson(['export', log, '-o', copy])
  assert.doesNotMatch(fs.readFileSync(copy, 'utf8'), /Zanzibar|Screen|Open it/)
  const copied = await collect(emissions(copy))
  copied.forEach(assertValid)
  assert.equal(copied.at(-1).id, build.lastEmissionId)
  const { progress, timing } = (await summarize(copy)).build
  assert.deepEqual([progress, timing], [build.progress, build.timing])
})

test('a bad build option is named', () => {
  for (const [build, name] of [
    [{ maxIterations: 0 }, 'build.maxIterations'],
    [{ featureList: '' }, 'build.featureList'],
    [{ features: 'a' }, 'build.features'],
    ['yes', 'build'],
  ]) {
    assertRefused({ enabled: true, build }, new RegExp(`\`${name}\``))
  }
})

test('with the build option, a start is published only after the build has stopped', async (t) => {
  const { observer, of, warnings } = observeBuild(t)
  const steps = ['build_started', 'build_failed', 'build_started']
  for (const event of steps) observer.publish({ type: 'build_lifecycle', event })
  assert.deepEqual(pluck(await of('build_lifecycle'), 'event'), steps)
  assert.deepEqual(pluck(warnings, 'code'), ['invalid_emission'])
})
