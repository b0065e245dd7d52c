"""Forecast the carbon dioxide at Mauna Loa with a Gaussian process: a trend, a yearly cycle and noise.

The data are Keeling and Whorf's, from statsmodels, averaged by month from 1970. Writes co2.png.
"""

import numpy as np
from statsmodels.datasets import co2

from mercer import GaussianProcessRegressor, plot
from mercer.kernels import RBF, Periodic, RationalQuadratic, White

monthly = co2.load().data["co2"]["1970":].resample("MS").mean().dropna().rename("CO2, ppm")
years = (monthly.index.year + (monthly.index.month - 0.5) / 12).to_frame(index=False, name="year")
past = years["year"].to_numpy() < 1992

trend = 50.0**2 * RBF(length_scale=50.0)
cycle = 2.0**2 * RBF(length_scale=100.0) * Periodic(periodicity=1.0).fixed("periodicity")
wobble = 0.5**2 * RationalQuadratic(length_scale=1.0)
level = monthly[past].mean()
model = GaussianProcessRegressor(kernel=trend + cycle + wobble + White(0.05))
model.fit(years[past], monthly[past] - level)

mean, deviation = model.predict(years[~past], return_std=True)
miss = monthly[~past].to_numpy() - level - mean
error, coverage = np.sqrt(np.mean(miss**2)), np.mean(np.abs(miss) <= 1.96 * deviation)
print(model.kernel_)
print(f"1992 to 2001: root mean square error {error:.2f} ppm, and the 95% interval holds {coverage:.0%} of the months")

ax = plot.posterior(model, years, monthly - level, span=(1980, 2005), draws=0)
ax.axvline(1992, color="grey", linestyle="dotted")
ax.set_ylabel(f"CO2 above {level:.0f} ppm")
ax.figure.savefig("co2.png")
