// Run in a page by the tests. Each check lists what is wrong.
(() => {
  const all = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const box = (element) => element.getBoundingClientRect();
  const name = (element) => element.outerHTML.slice(0, 120);
  const width = document.documentElement.clientWidth;
  const TONED = ":is(.good, .bad, .unsure, .caution)";
  const texts = () =>
    all("body *").flatMap((e) => [...e.childNodes].filter((n) => n.nodeType == 3 && n.data.trim()));
  const lines = (node, from, to) => {
    const range = new Range();
    range.setStart(node, from);
    range.setEnd(node, to);
    return [...range.getClientRects()];
  };
  return {
    // Off the page, or spilling from its own cell.
    cut: () =>
      texts()
        .filter((node) => {
          const cell = node.parentElement.closest("td, th, article, figure, .tiles p");
          const right = Math.min(width, cell ? box(cell).right : width) + 1;
          return lines(node, 0, node.data.trimEnd().length).some((r) => r.left < -1 || r.right > right);
        })
        .map((node) => node.data),
    verdictsApart: () =>
      all(`td ${TONED}`)
        .filter((verdict) => {
          const row = box(verdict.closest("tr").querySelector("th"));
          return box(verdict).right > width || row.left < 0 || box(verdict).bottom - row.top > 250;
        })
        .map(name),
    unexplainedPictures: () =>
      [
        ...all("svg").filter((e) => !e.closest("[role=img][aria-label*=' '], .legend")),
        ...all(".bar, .span").filter((e) => !/\d/.test(e.parentElement.innerText)),
      ].map(name),
    colourAlone: () =>
      all(TONED)
        .filter((element) => {
          const words = element.matches("article") ? element.querySelector(".headline") : element;
          return !words?.innerText || !/[✓✗?!]/.test(getComputedStyle(words, "::before").content);
        })
        .map(name),
    small: () =>
      [
        ...texts().map((node) => [node.parentElement, null]),
        ...all("u[data-name]").map((element) => [element, "::after"]),
      ]
        .filter(([element, part]) => parseFloat(getComputedStyle(element, part).fontSize) * 0.75 < 8)
        .map(([element]) => name(element)),
    // Only a word that is too long for any column, such as a digest, may break.
    broken: () =>
      texts().flatMap((node) =>
        [...node.data.matchAll(/(?<!\S)[\w.,]+(?!\S)/g)]
          .filter(({ 0: word, index }) => word.length < 40 && lines(node, index, index + word.length).length > 1)
          .map((match) => match[0]),
      ),
  };
})()
