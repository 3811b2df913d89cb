// Loading the data files, all of one edition.
"use strict";

const [asked, waiting] = [new Map(), new Map()];
let edition; // the summary's, as in "a-3f9c": the folder of the other data files, and a name for this writing of them

// Each data file is a call of this.
function loaded(name, itsEdition, data) {
  const { resolve, reject } = waiting.get(name);
  edition ??= itsEdition;
  if (itsEdition === edition) resolve(data);
  else reject(new Error("Its data was written at another time than this page. Reload the page; if that does not help, run opwatch report again."));
}

function load(name) {
  if (!asked.has(name)) {
    const loading = new Promise((resolve, reject) => {
      const path = name === "summary" ? "data/summary.js" : `data/${edition[0]}/${name}.js`;
      const fail = () => reject(new Error(`${path} could not be read. If that lasts, run opwatch report again.`));
      waiting.set(name, { resolve, reject });
      // A whole file has called `loaded` before its load event, so that event only fails one that is cut off.
      if (/^[\w-]+$/.test(name)) document.head.append(html("script", { src: path, error: fail, load: fail }));
      else fail();
    });
    loading.catch(() => asked.delete(name));
    asked.set(name, loading);
  }
  return asked.get(name);
}
