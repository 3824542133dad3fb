'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')

const root = path.join(__dirname, '..', '..')

test('every link between the pages of the manual leads to a page and a heading', () => {
  const pages = [
    'README.md',
    'CONTRIBUTING.md',
    ...fs.readdirSync(path.join(root, 'docs')).map((page) => `docs/${page}`),
  ]
  const anchors = (file) =>
    [...fs.readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap((page) => {
    const links = fs
      .readFileSync(path.join(root, page), 'utf8')
      .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)
    return [...links]
      .filter(([, target, anchor]) => {
        const file = path.join(root, target ? path.join(path.dirname(page), target) : page)
        return !fs.existsSync(file) || (anchor && !anchors(file).includes(anchor))
      })
      .map(([link]) => `${page}: ${link}`)
  })
  assert.deepEqual(broken, [])
})
