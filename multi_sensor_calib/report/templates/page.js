// Zooming, panning, the frame tabs and the before-and-after slider of each sensor's pictures.
const MAX_ZOOM = 16;

for (const viewer of document.querySelectorAll(".viewer")) {
  // The picture's top left corner, as a share of the stage's size.
  let zoom = 1, left = 0, top = 0;

  const show = () => {
    left = Math.min(0, Math.max(1 - zoom, left));
    top = Math.min(0, Math.max(1 - zoom, top));
    viewer.style.setProperty("--view", `translate(${100 * left}%, ${100 * top}%) scale(${zoom})`);
    viewer.classList.toggle("zoomed", zoom > 1);
    viewer.querySelector("output").textContent = `${Number(zoom.toFixed(1))}×`;
  };

  const zoomAt = (factor, x = 0.5, y = 0.5) => {
    const next = Math.min(MAX_ZOOM, Math.max(1, zoom * factor));
    left = x - ((x - left) * next) / zoom;
    top = y - ((y - top) * next) / zoom;
    zoom = next;
    show();
  };

  for (const stage of viewer.querySelectorAll(".stage")) {
    const pointerPosition = (event) => {
      const box = stage.getBoundingClientRect();
      return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    };
    let dragFrom = null;
    stage.ondblclick = (event) => zoomAt(zoom < MAX_ZOOM ? 2 : 0, ...pointerPosition(event));
    stage.onwheel = (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      zoomAt(Math.exp(-event.deltaY / 300), ...pointerPosition(event));
    };
    stage.onpointerdown = (event) => {
      stage.setPointerCapture(event.pointerId);
      dragFrom = pointerPosition(event);
    };
    stage.onpointermove = (event) => {
      if (!stage.hasPointerCapture(event.pointerId)) return;
      const now = pointerPosition(event);
      left += now[0] - dragFrom[0];
      top += now[1] - dragFrom[1];
      dragFrom = now;
      show();
    };
  }

  for (const button of viewer.querySelectorAll("[data-zoom]")) {
    button.onclick = () => zoomAt(Number(button.dataset.zoom));
  }

  const tabs = viewer.querySelectorAll("[data-view]");
  for (const tab of tabs) {
    tab.onclick = () => viewer.querySelectorAll(".view").forEach((view, index) => {
      view.hidden = tabs[index] !== tab;
      tabs[index].setAttribute("aria-pressed", !view.hidden);
    });
  }

  viewer.querySelector(".slider")?.addEventListener("input", (event) => {
    viewer.style.setProperty("--split", `${event.target.value}%`);
  });
  viewer.querySelector(".points")?.addEventListener("change", (event) => {
    viewer.classList.toggle("bare", !event.target.checked);
  });
}
