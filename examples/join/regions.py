import pandas as pd
from headrace import Context


class AddRegion:
    def initialise(self, context: Context) -> None:
        self.unknown = context.properties["unknown_region"]

    def transform(self, inputs: dict[str, pd.DataFrame]) -> pd.DataFrame:
        orders = inputs["src"].merge(inputs["customers"], on="customer", how="left")
        return orders.fillna({"region": self.unknown})
